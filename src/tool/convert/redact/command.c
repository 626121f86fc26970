// SPDX-License-Identifier: MIT
#include "tool/analysis/report/report.h"
#include "tool/convert/redact/copy.h"
#include "tool/convert/redact/written.h"
#include "tool/options/common_options.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "util/io.h"

struct redact_options {
    struct invocation invocation;
    const char *log_file;
};

// clang-format off
static const struct option_row redact_options[] = {
    OUTPUT_OPTION("OUT", "write the copy to OUT"),
    {0}};
// clang-format on

static bool copy_recording(const char *input, struct trace **trace, struct output *copy,
                           struct error *error)
{
    /* This says why a kernel's trace or a profile is refused. */
    trace_close(*trace);
    *trace = trace_open(input, error);
    return *trace &&
           (trace_is_recording(*trace) ||
            fail(error, "%s is merged; redact each recording, and merge the copies", input)) &&
           (redact_trace(*trace, copy) || output_fail(copy, error));
}

static bool write_copy(const char *input, struct output *copy, struct error *error)
{
    struct trace *trace = trace_open_any(input, error);
    bool written =
        trace &&
        (trace_is_written(trace) ? redact_written_trace(trace, copy, error)
                                 : copy_recording(input, &trace, copy, error)) &&
        (!trace->problem.message[0] || fail(error, "%s; %s has the events that are whole",
                                            trace->problem.message, output_title(copy->name)));

    if (trace)
        trace_close(trace);
    return written;
}

static bool report(const struct redact_options *options, const char *copy, const char *log)
{
    struct text out = {0};

    if (options->invocation.json) {
        json_open(&out, NULL, '{');
        json_string(&out, "file", copy);
        json_string(&out, "log_file", log);
        text_add(&out, "}\n");
    } else if (!options->invocation.quiet) {
        say("wrote %s; it still has the names of kernels, parameters, events, channels and devices",
            output_title(copy));
    }
    return print_beside(copy, &out);
}

/* The error is empty if the cause has been said. */
static bool write_outputs(const struct redact_options *options, struct output *copy,
                          struct error *error)
{
    const struct invocation *invocation = &options->invocation;
    struct output log;

    if (!options->log_file)
        return write_copy(invocation_input(invocation), copy, error) &&
               report(options, copy->name, NULL);
    if (copy->device >= 0)
        return fail(error, "--log-file is made from the copy, so -o must name a file");
    if (!output_prepare(&log, options->log_file, invocation->files, OUTPUT_PUBLIC, error))
        return false;

    bool written = write_copy(invocation_input(invocation), copy, error) &&
                   report_write_listing(copy->name, &log) && report(options, copy->name, log.name);

    output_free(&log);
    return written;
}

static int run(void *given)
{
    struct redact_options *options = given;
    const struct invocation *invocation = &options->invocation;
    struct error error = {0};
    struct output copy;
    bool written = false;

    file_uses_read(invocation->files, invocation_input(invocation), "an input");
    if (!invocation->output) {
        error_set(&error, "-o is missing; usage: flyrec redact -o OUT [FILE]");
    } else if (output_prepare(&copy, invocation->output, invocation->files,
                              OUTPUT_BINARY | OUTPUT_PUBLIC, &error)) {
        written = write_outputs(options, &copy, &error);
        output_free(&copy);
    }
    if (!written && error.message[0])
        say("%s", error.message);
    return written ? 0 : EXIT_BAD_INPUT;
}

const struct command redact_command = {
    .name = "redact",
    .run = run,
    .options_size = sizeof(struct redact_options),
    .tables = {{redact_options},
               {log_file_option, offsetof(struct redact_options, log_file)},
               {input_file_option},
               {quiet_option}},
    .operands = "-o OUT [FILE]",
    .max_operands = 1,
    .purpose = "write a copy of a trace that is safe to share",
    .details =
        "The copy of FILE (flyrec.dat) has its structure and timing. It has no contents of\n"
        "buffers, values of arguments, pointers, logged text, paths, command line, environment\n"
        "or host name, and none of the events of --system-events.",
    .examples = "  flyrec redact -o shared.dat\n"
                "  flyrec redact -o shared.dat --log-file shared.txt bad.dat\n",
};
