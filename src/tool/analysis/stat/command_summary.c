// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/command_summary.h"

#include "tool/output/json.h"
#include "tool/output/table.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

#define BAR_WIDTH 40

static const char *const measure_names[MEASURE_COUNT] = {
    "elements", "bytes", "device_ns", "queue_ns", "cycles", "cross",
    "split",    "unzip", "copy",      "retry",    "nomap",  "emulate"};

/* The rows of one provider. */
struct rows {
    struct command_row **first, **end;
};

#define rows_for_each(row, rows) \
    for (struct command_row **row = (rows).first; (row) < (rows).end; (row)++)

static struct rows next_provider(struct command_row **first, struct command_row **end)
{
    struct rows rows = {first, first};

    while (rows.end < end && strcmp((*rows.end)->provider, (*first)->provider) == 0)
        rows.end++;
    return rows;
}

/* Remedies */

static const struct remedy {
    enum measure measure;
    const char *finding, *advice;
} remedies[] = {
    {MEASURE_CROSS, "page crossings, each of which costs one more command",
     "put the data on larger pages"},
    {MEASURE_SPLIT, "commands that were split and needed a copy",
     "use shorter vectors, so that none is split"},
    {MEASURE_COPY, "commands that went through an intermediate buffer without being cut",
     "align their data"},
    {MEASURE_UNZIP, "commands that were decompressed into an intermediate buffer",
     "use a format that the device reads itself"},
    {MEASURE_RETRY, "retries on a busy device", "keep fewer requests in flight"},
    {MEASURE_NOMAP, "retries for unmapped addresses", "touch or lock the memory beforehand"},
    {MEASURE_EMULATE, "commands that ran in software",
     "use a form of them that the device supports"},
};

/* A split alone costs little, and a copy may be the result of any cut. */
static uint64_t evidence_in(const struct command_row *row, const struct remedy *remedy)
{
    return remedy->measure == MEASURE_SPLIT  ? row->split_and_copied
           : remedy->measure == MEASURE_COPY ? row->copied_uncut
                                             : row->totals[remedy->measure].sum;
}

static uint64_t evidence_for(struct rows rows, const struct remedy *remedy)
{
    uint64_t sum = 0;

    rows_for_each (row, rows)
        sum += evidence_in(*row, remedy);
    return sum;
}

static void print_remedy(struct text *out, struct rows rows, const struct remedy *remedy)
{
    const char *separator = " (";

    text_printf(out, "%s: %s: %" PRIu64, measure_names[remedy->measure], remedy->finding,
                evidence_for(rows, remedy));
    rows_for_each (row, rows) {
        if (evidence_in(*row, remedy)) {
            text_add(out, separator);
            text_add_name(out, (*row)->name);
            separator = ", ";
        }
    }
    text_printf(out, ")\n    %s\n", remedy->advice);
}

static void add_remedy(struct text *out, struct rows rows, const struct remedy *remedy)
{
    json_open(out, NULL, '{');
    json_string(out, "provider", (*rows.first)->provider);
    json_string(out, "counter", measure_names[remedy->measure]);
    json_unsigned(out, "count", evidence_for(rows, remedy));
    json_string(out, "finding", remedy->finding);
    json_string(out, "remedy", remedy->advice);
    json_open(out, "commands", '[');
    rows_for_each (row, rows)
        if (evidence_in(*row, remedy))
            json_string(out, NULL, (*row)->name);
    text_add(out, "]}");
}

/* Text */

static void add_label(struct text *out, const struct command_row *row)
{
    text_add_name(out, row->name);
    if (row->kernel) {
        text_add_char(out, ' ');
        text_add_name(out, row->kernel);
    }
}

/* The marks that a table has used. */
struct marks {
    bool absent, partial;
};

static void add_cell(struct table_text *table, const struct command_row *row,
                     struct measure_total total, void (*add)(struct text *, uint64_t),
                     struct marks *marks)
{
    struct text *cell = table_cell(table);

    if (total.count)
        add(cell, total.sum);
    text_add(cell, !total.count ? "-" : total.count < row->count ? "*" : "");
    marks->absent |= !total.count;
    marks->partial |= total.count && total.count < row->count;
}

static void add_row(struct table_text *table, struct command_row *row, struct marks *marks)
{
    struct distribution *latency = &row->latency_ns;

    add_label(table_cell(table), row);
    text_add_unsigned(table_cell(table), row->count);
    add_cell(table, row, row->totals[MEASURE_ELEMENTS], text_add_unsigned, marks);
    for (enum measure measure = MEASURE_CYCLES; measure < MEASURE_COUNT; measure++)
        add_cell(table, row, row->totals[measure], text_add_unsigned, marks);
    add_cell(table, row, row->totals[MEASURE_DEVICE_NS], text_add_duration, marks);
    add_cell(table, row,
             (struct measure_total){latency->total / max_u64(latency->count, 1), latency->count},
             text_add_duration, marks);
    add_cell(table, row,
             (struct measure_total){distribution_percentile(latency, 99), latency->count},
             text_add_duration, marks);
}

static void print_trouble(struct text *out, const struct command_row *row, uint64_t count,
                          const char *what)
{
    if (!count)
        return;
    add_label(out, row);
    text_printf(out, ": %" PRIu64 " of %" PRIu64 " %s\n", count, row->count, what);
}

static void print_table(struct printer *printer, struct rows rows)
{
    struct text *out = &printer->text;
    struct marks marks = {0};
    struct table_text table;

    text_add(out, "provider ");
    text_add_name(out, (*rows.first)->provider);
    text_add_char(out, '\n');
    table_start(&table, (const char *[]){"command", "count", "elements", "cycles", "cross", "split",
                                         "unzip", "copy", "retry", "nomap", "emulate", "device",
                                         "latency", "p99", NULL});
    rows_for_each (row, rows)
        add_row(&table, *row, &marks);
    table_print(&table, printer);
    text_printf(out, "latency is the mean, from post to completion%s%s\n",
                marks.absent ? "; - is not measured" : "",
                marks.partial ? "; * was measured for only some" : "");
    rows_for_each (row, rows) {
        print_trouble(out, *row, (*row)->failed, "failed");
        print_trouble(out, *row, (*row)->unfinished, "were not seen to end");
    }
    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        if (evidence_for(rows, &remedies[i]))
            print_remedy(out, rows, &remedies[i]);
    text_add_char(out, '\n');
}

static uint64_t bucket_start(size_t bucket)
{
    return bucket ? 1ull << (bucket - 1) : 0;
}

static void print_histogram(struct printer *printer, const struct command_row *row)
{
    const uint64_t *buckets = row->latency_buckets;
    size_t first = 0, last = LATENCY_BUCKETS - 1;
    struct text *out = &printer->text, from = {0};
    uint64_t most = 1;

    while (!buckets[first])
        first++;
    while (!buckets[last])
        last--;
    for (size_t i = first; i <= last; i++)
        most = max_u64(most, buckets[i]);
    printer_colour(printer, COLOUR_HEADING);
    text_add(out, "latency of ");
    add_label(out, row);
    printer_colour(printer, COLOUR_NONE);
    text_add_char(out, '\n');
    for (size_t i = first; i <= last; i++) {
        size_t length = (buckets[i] * BAR_WIDTH + most - 1) / most;

        from.length = 0;
        text_add_duration(&from, bucket_start(i));
        text_printf(out, "  from %8s %9" PRIu64 " |", text_string(&from), buckets[i]);
        memset(text_extend(out, length), '#', length);
        text_add_char(out, '\n');
    }
    text_add_char(out, '\n');
    text_free(&from);
}

void command_summary_print(struct printer *printer, const struct command_statistics *statistics,
                           bool with_histograms)
{
    struct command_row **all = command_statistics_rows(statistics),
                       **end = all + statistics->rows.count;

    for (struct rows rows = next_provider(all, end); rows.first < end;
         rows = next_provider(rows.end, end)) {
        print_table(printer, rows);
        rows_for_each (row, rows)
            if (with_histograms && (*row)->latency_ns.count)
                print_histogram(printer, *row);
    }
    if (statistics->posts > statistics->polls)
        text_printf(&printer->text, "posted, and not seen to end: %" PRIu64 "\n\n",
                    statistics->posts - statistics->polls);
    free(all);
}

/* JSON */

static void add_measure(struct text *out, const char *key, uint64_t number, bool is_measured)
{
    if (is_measured)
        json_unsigned(out, key, number);
    else
        json_string(out, key, NULL);
}

static void add_json_row(struct text *out, struct command_row *row)
{
    struct distribution *latency = &row->latency_ns;

    json_open(out, NULL, '{');
    json_string(out, "provider", row->provider);
    json_string(out, "command", row->name);
    json_string(out, "kernel", row->kernel);
    json_unsigned(out, "count", row->count);
    json_unsigned(out, "synchronous", row->synchronous);
    json_unsigned(out, "failed", row->failed);
    json_unsigned(out, "unfinished", row->unfinished);
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        add_measure(out, measure_names[i], row->totals[i].sum, row->totals[i].count);
    add_measure(out, "latency_ns", latency->total, latency->count);
    add_measure(out, "median_latency_ns", distribution_percentile(latency, 50), latency->count);
    add_measure(out, "p99_latency_ns", distribution_percentile(latency, 99), latency->count);
    json_open(out, "measured", '{');
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        json_unsigned(out, measure_names[i], row->totals[i].count);
    json_unsigned(out, "latency_ns", latency->count);
    text_add_char(out, '}');
    json_open(out, "histogram", '[');
    for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
        if (!row->latency_buckets[i])
            continue;
        json_open(out, NULL, '{');
        json_unsigned(out, "from_ns", bucket_start(i));
        json_unsigned(out, "count", row->latency_buckets[i]);
        text_add_char(out, '}');
    }
    text_add(out, "]}");
}

void command_summary_add_json(struct text *out, const struct command_statistics *statistics)
{
    struct command_row **all = command_statistics_rows(statistics),
                       **end = all + statistics->rows.count;

    json_open(out, "commands", '[');
    for (struct command_row **row = all; row < end; row++)
        add_json_row(out, *row);
    text_add_char(out, ']');
    json_open(out, "remedies", '[');
    for (struct rows rows = next_provider(all, end); rows.first < end;
         rows = next_provider(rows.end, end))
        for (size_t i = 0; i < COUNT_OF(remedies); i++)
            if (evidence_for(rows, &remedies[i]))
                add_remedy(out, rows, &remedies[i]);
    text_add_char(out, ']');
    free(all);
}
