// SPDX-License-Identifier: MIT
#include "shared/settings/quantities.h"
#include "tool/convert/conversion.h"
#include "tool/convert/import/headings.h"
#include "tool/convert/import/import.h"
#include "tool/options/common_options.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "util/io.h"
#include "util/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct import_arguments {
    struct conversion_options conversion;
    const char *encoding, *decimal, *time_unit, *date_order, *trace_clock;
    struct option_values columns;
};

// clang-format off
static const struct option_row import_rows[] = {
    {"column", 0, "ROLE=HEADING", OPTION_REPEATED, offsetof(struct import_arguments, columns),
     .help = "which column is ts, event, duration, end, pid, tid, cpu,\ncomm, flags or preempt_count; with a duration or an end,\nthe rows are slices"},
    {"encoding", 0, "NAME", TEXT_IN(struct import_arguments, encoding),
     .help = "of a file without a byte-order mark (UTF-8): CP1252..."},
    {"decimal", 0, "point|comma", TEXT_IN(struct import_arguments, decimal), .choices = "point|comma",
     .help = "the decimal mark, where 1,234 leaves it open"},
    {"time-unit", 0, "UNIT", TEXT_IN(struct import_arguments, time_unit), .choices = "ns|us|ms|s|min|h",
     .help = "of the times that have none: ns, us, ms, s, min or h"},
    {"date-order", 0, "dmy|mdy", TEXT_IN(struct import_arguments, date_order), .choices = "dmy|mdy",
     .help = "what 01/02/2024 means"},
    {"clock", 0, "NAME", TEXT_IN(struct import_arguments, trace_clock),
     .help = "what the times count, for merge: mono_raw, realtime..."},
    {0}};
// clang-format on

static bool take_options(struct import_options *options, const struct import_arguments *arguments,
                         struct error *error)
{
    size_t mark = MARK_UNKNOWN, order = 0;

    if (arguments->decimal &&
        !choose_word(arguments->decimal, (const char *[]){"point", "comma"}, 2, &mark))
        return fail(error, "--decimal: '%s' is neither point nor comma", arguments->decimal);
    if (arguments->date_order &&
        !choose_word(arguments->date_order, (const char *[]){"dmy", "mdy"}, 2, &order))
        return fail(error, "--date-order: '%s' is neither dmy nor mdy", arguments->date_order);
    if (arguments->trace_clock &&
        (!*arguments->trace_clock || strlen(arguments->trace_clock) >= CLOCK_NAME_BYTES))
        return fail(error, "--clock: a name has 1 to %d bytes", CLOCK_NAME_BYTES - 1);
    *options = (struct import_options){
        .encoding = arguments->encoding,
        .mark = (enum decimal_mark)mark,
        .time_unit = arguments->time_unit ? time_unit_named(arguments->time_unit) : 0,
        .date_order =
            arguments->date_order ? (enum date_order)(ORDER_DAY_FIRST + order) : ORDER_UNKNOWN,
        .clock = arguments->trace_clock,
        .compressed = !arguments->conversion.uncompressed};
    for (size_t i = 0; i < arguments->columns.count; i++)
        if (!choose_column(&options->choices, arguments->columns.values[i], error))
            return false;
    if ((options->choices.of[ROLE_FLAGS] || options->choices.of[ROLE_PREEMPT_COUNT]) &&
        layout_has_slices(layouts, &options->choices))
        return fail(error, "--column: a slice has no flags and no preempt count; leave out either "
                           "those, or its duration or end");
    return !arguments->time_unit || options->time_unit ||
           fail(error, "--time-unit: '%s' is not one of ns, us, ms, s, min, h",
                arguments->time_unit);
}

static bool report(const struct import_arguments *arguments, const char *name,
                   const struct import_result *result)
{
    const struct invocation *invocation = &arguments->conversion.invocation;
    struct text out = {0};

    for (size_t i = 0; i < COUNT_OF(result->remarks); i++)
        if (result->remarks[i].message[0])
            say("%s", result->remarks[i].message);
    if (invocation->json) {
        json_open(&out, NULL, '{');
        json_string(&out, "file", name);
        json_unsigned(&out, "events", result->events);
        json_unsigned(&out, "launches", result->launches);
        json_unsigned(&out, "lost", result->lost);
        json_unsigned(&out, "duration_ns", result->duration_ns);
        text_add(&out, "}\n");
        return print_beside(name, &out);
    }
    if (!invocation->quiet) {
        text_add_duration(&out, result->duration_ns);
        if (result->launches)
            text_printf(&out, ", with %" PRIu64 " launch%s", result->launches,
                        result->launches == 1 ? "" : "es");
        say("wrote %s: %" PRIu64 " event%s over %s", output_title(name), result->events,
            plural(result->events), text_string(&out));
        if (result->advice.message[0])
            say("%s", result->advice.message);
    }
    text_free(&out);
    return true;
}

static bool import_into(struct output *output, const struct import_arguments *arguments,
                        struct import_options options, struct import_result *result,
                        struct error *error)
{
    const struct invocation *invocation = &arguments->conversion.invocation;
    const char *path = invocation->operand_count ? invocation->operands[0] : "-";
    bool is_piped = strcmp(path, "-") == 0;
    int fd = is_piped ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    struct writer writer;

    if (fd < 0)
        return fail(error, "cannot open %s: %s", path, strerror(errno));
    options.beside = output->scratch;

    bool written =
        import_text(&writer, fd, is_piped ? "standard input" : path, &options, result, error) &&
        conversion_finish(&writer, output, error);

    close(fd);
    return written;
}

static int run(void *given)
{
    struct import_arguments *arguments = given;
    const struct invocation *invocation = &arguments->conversion.invocation;
    struct import_options options;
    struct import_result result;
    struct output output;
    struct error error;

    progress_begin("import");

    bool is_prepared = (invocation->operand_count || !isatty(STDIN_FILENO) ||
                        fail(&error, "IN is missing; usage: flyrec import [OPTIONS] IN -o OUT")) &&
                       take_options(&options, arguments, &error) &&
                       conversion_prepare(&output, invocation, &error);
    bool written = is_prepared && import_into(&output, arguments, options, &result, &error);
    bool succeeded = written && report(arguments, output.name, &result);

    if (!written)
        say("%s", error.message);
    if (is_prepared)
        output_free(&output);
    free(arguments->columns.values);
    return succeeded ? 0 : EXIT_BAD_INPUT;
}

const struct command import_command = {
    .name = "import",
    .run = run,
    .options_size = sizeof(struct import_arguments),
    .tables = {{conversion_options}, {import_rows}, {quiet_option}},
    .operands = "IN -o OUT",
    .max_operands = 1,
    .purpose = "make a trace from a profiler's file, JSON lines or CSV",
    .details =
        "IN, or - for standard input, may be gzipped. It is Chrome's trace JSON, as "
        "torch.profiler\n"
        "writes it; a CSV trace of nsys or rocprofv3; or any CSV or JSON with the columns ts and\n"
        "event. That may have cpu, pid and comm; any others become fields. A ts is nanoseconds;\n"
        "seconds if it has a decimal point; or has a unit, as in 1.5ms; or is a date.",
    .examples = "  flyrec import trace.json.gz -o torch.dat && flyrec stat torch.dat\n"
                "  flyrec import 4711_kernel_trace.csv -o rocm.dat\n"
                "  flyrec import --column ts=Began --column event=Job --column duration=Took t.csv "
                "-o t.dat\n"
                "  flyrec import jobs.csv -o jobs.dat && kernelshark jobs.dat\n"
                "  flyrec report --json -e kernel | flyrec import - -o launches.dat\n",
};
