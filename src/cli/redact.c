// SPDX-License-Identifier: MIT
#include "cli/reading.h"
#include "cli/terminal.h"
#include "redact/copy.h"
#include "render/json.h"
#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* An older output becomes OUT.old, and that may be the input's name too. */
static bool check_names(const struct request *request, const char *input, struct error *error)
{
    char *old = xasprintf("%s.old", request->output ? request->output : "");
    const char *names[] = {request->output, old, request->log_file};
    bool sound =
        request->output || fail(error, "-o is missing; usage: flyrec redact -o OUT [FILE]");

    for (size_t i = 0; sound && i < COUNT_OF(names); i++)
        if (names[i] && output_is_same_file(names[i], input) &&
            (i != 1 || access(request->output, F_OK) == 0))
            sound = fail(error, "%s is the input, which is never overwritten; name another file",
                         names[i]);
    free(old);
    return sound &&
           (!request->log_file || !output_is_same_file(request->log_file, request->output) ||
            fail(error, "%s is named for both the trace and the text", request->output));
}

static bool write_copy(struct trace *trace, const char *path, struct error *error)
{
    struct output output;
    struct error cause;

    if (!output_prepare(&output, path, &cause))
        return fail(error, "cannot write %s: %s", path, cause.message);

    bool written =
        redact_trace(trace, &output) || fail(error, "cannot write %s: %s", path, strerror(errno));

    output_free(&output);
    return written &&
           (!trace->problem.message[0] ||
            fail(error, "%s; %s has the events that are whole", trace->problem.message, path));
}

static bool report(const struct request *request)
{
    struct text out = {0};

    if (request->json) {
        json_open(&out, NULL, '{');
        json_string(&out, "file", request->output);
        json_string(&out, "log_file", request->log_file);
        text_add(&out, "}\n");
    } else if (!request->quiet) {
        say("wrote %s; it still has the names of kernels, parameters, channels and devices",
            request->output);
    }
    return print_and_free(&out);
}

static int run(struct request *request)
{
    const char *input = request_input(request);
    struct error error;
    struct trace *trace = check_names(request, input, &error) ? trace_open(input, &error) : NULL;
    bool written =
        trace &&
        (trace_is_recording(trace) ||
         fail(&error, "%s is merged; redact each recording, and merge the copies", input)) &&
        write_copy(trace, request->output, &error);
    struct request of_copy = {.operands = (char *[]){(char *)request->output, NULL},
                              .operand_count = 1,
                              .parse_file = request->log_file};

    if (trace)
        trace_close(trace);
    if (!written) {
        say("%s", error.message);
        return EXIT_BAD_INPUT;
    }
    settings_init(&of_copy.settings);

    int status = request->log_file ? read_trace(&of_copy, VIEW_LISTING, NULL) : 0;

    return status == 0 && report(request) ? 0 : EXIT_BAD_INPUT;
}

const struct command redact_command = {
    .name = "redact",
    .bit = FOR_REDACT,
    .run = run,
    .operands = "-o OUT [FILE]",
    .max_operands = 1,
    .purpose = "write a copy of a trace that is safe to share",
    .details =
        "The copy of FILE (flyrec.dat) has its structure and timing. It has no contents of\n"
        "buffers, values of arguments, pointers, logged text, paths, command line, environment\n"
        "or host name.",
    .examples = "  flyrec redact -o shared.dat\n"
                "  flyrec redact -o shared.dat --log-file shared.txt bad.dat\n",
};
