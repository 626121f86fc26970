# Makes the table of `flyrec stat --commands` from what commands-*.bt prints:
#
#     name NUMBER NAME
#     @kernel[KERNEL, PART]: TEXT         a name in four parts; KERNEL is its hash, or 0 for none
#     latency NUMBER KERNEL NANOSECONDS   for each command
#     @COLUMN[NUMBER, KERNEL]: N          or, of a stats(): count N, average N, total N
#
# Percentiles are found as in src/util/distribution.c, and times are rounded as flyrec rounds them.
BEGIN {
    EXACT_SAMPLES = 4096
    FINE = 128
    sums = split("elements cycles cross split unzip copy retry nomap emulate", summed)
}

# The middle of the bucket that a value falls into.
function rounded(value, width) {
    for (width = 1; value >= 2 * FINE * width;)
        width *= 2
    return sprintf("%.0f", int(value / width) * width + int(width / 2))
}

# The least of `counts`'s values for a row that 99% of its samples do not exceed.
function p99_among(counts, row, key, part, value, count, n, i, top, above) {
    for (key in counts) {
        split(key, part, SUBSEP)
        if (part[1] == row) {
            value[++n] = part[2] + 0
            count[n] = counts[key]
        }
    }
    for (above = samples[row] - int((samples[row] * 99 + 99) / 100); ; value[top] = -1) {
        top = 1
        for (i = 2; i <= n; i++)
            top = value[i] > value[top] ? i : top
        if ((above -= count[top]) < 0)
            return value[top]
    }
}

function duration(ns, tenth, unit, tenths) {
    if (exact)
        return sprintf("%.0f", ns)
    tenth = 100
    for (unit = 1; unit < 3 && ns >= tenth * 10000 - tenth / 2; unit++)
        tenth *= 1000
    tenths = int((ns + tenth / 2) / tenth)
    return sprintf("%.0f.%d %s", int(tenths / 10), tenths % 10, unit == 1 ? "us" : unit == 2 ? "ms" : "s")
}

function add_cell(line, text) {
    cell[line, ++cells[line]] = text
    if (length(text) > widths[cells[line]])
        widths[cells[line]] = length(text)
}

# For a measure that `count` of the row's commands had.
function add_measure(line, row, count, text) {
    has_absent += !count
    has_partial += count && count < measured[row, "count"]
    add_cell(line, !count ? "-" : count < measured[row, "count"] && !exact ? text "*" : text)
}

function add_row(line, row, i, p99) {
    add_cell(line, label[row])
    add_cell(line, total[row, "count"])
    for (i = 1; i <= sums; i++)
        add_measure(line, row, measured[row, summed[i]], total[row, summed[i]])
    add_measure(line, row, measured[row, "device_ns"], duration(total[row, "device_ns"] + 0))
    add_measure(line, row, measured[row, "latency_ns"],
                duration(exact ? total[row, "latency_ns"] + 0 : mean[row, "latency_ns"]))
    if (samples[row])
        p99 = samples[row] <= EXACT_SAMPLES ? p99_among(first_samples, row) : p99_among(buckets, row)
    add_measure(line, row, samples[row], duration(p99))
}

function kernel_named(hash, name) {
    name = kernels[hash, 0] kernels[hash, 1] kernels[hash, 2] kernels[hash, 3]
    return name == "" ? "?" : name
}

function comes_before(a, b) {
    return number[a] != number[b] ? number[a] < number[b] : label[a] < label[b]
}

{ gsub(/[^ -~]/, "?") }
/^$/ { next }
$1 == "name" { names[$2] = $3; next }

/^@kernel\[/ {
    split($0, part, /[][, ]+/)
    kernels[part[2], part[3]] = substr($0, index($0, "]") + 3)
    next
}

$1 == "latency" {
    row = $2 " " $3
    if (++samples[row] <= EXACT_SAMPLES)
        first_samples[row, $4]++
    buckets[row, rounded($4 + 0)]++
    next
}

/^@/ {
    gsub(/[][@:,]/, " ")
    row = $2 " " $3
    total[row, $1] = $NF
    measured[row, $1] = ($4 == "count" ? $5 : $4) + 0
    mean[row, $1] = $7 + 0
    if ($1 == "count")
        number[row] = $2 + 0
    next
}

{ print | "cat >&2" }

END {
    for (row in number) {
        split(row, key, " ")
        label[row] = (key[1] in names ? names[key[1]] : key[1]) \
                     (key[2] + 0 ? " " kernel_named(key[2]) : "")
        for (i = ++lines; i > 1 && comes_before(row, order[i - 1]); i--)
            order[i] = order[i - 1]
        order[i] = row
    }
    if (!lines)
        exit
    columns = split("command count elements cycles cross split unzip copy retry nomap emulate " \
                    (exact ? "device_ns latency_ns p99_latency_ns" : "device latency p99"), headings)
    for (i = 1; i <= columns; i++)
        add_cell(0, headings[i])
    for (line = 1; line <= lines; line++)
        add_row(line, order[line])
    for (line = 0; line <= lines; line++) {
        printf "%-" widths[1] "s", cell[line, 1]
        for (i = 2; i <= columns; i++)
            printf "  %" widths[i] "s", cell[line, i]
        print ""
    }
    if (!exact)
        print "\nlatency is the mean, from post to completion" (has_absent ? "; - is not measured" : "") \
              (has_partial ? "; * was measured for only some" : "")
    for (line = 1; line <= lines; line++)
        if (!exact && (order[line], "failed") in total)
            print label[order[line]] ": " total[order[line], "failed"] " of " total[order[line], "count"] " failed"
    for (row in samples)
        left_out += !(row in number)
    if (left_out)
        print "flyrec: " left_out " rows are missing; raise BPFTRACE_MAP_KEYS_MAX" | "cat >&2"
}
