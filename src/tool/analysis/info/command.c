// SPDX-License-Identifier: MIT
#include "tool/analysis/info/layout.h"
#include "tool/analysis/info/provenance.h"
#include "tool/analysis/reading.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "util/io.h"

#include <inttypes.h>

static void print_verdict(struct text *out, const struct request *request, const char *path,
                          const struct soundness *soundness, const char *problem)
{
    if (request->json) {
        json_open(out, NULL, '{');
        json_string(out, "file", path);
        json_bool(out, "sound", !*problem);
        json_string(out, "problem", *problem ? problem : NULL);
        json_bool(out, "checksums", soundness->has_checksums);
        json_unsigned(out, "pages", soundness->pages);
        json_unsigned(out, "events", soundness->events);
        text_add(out, "}\n");
    } else if (!*problem) {
        text_add_name(out, path);
        text_printf(out, " is sound: %" PRIu64 " event%s in %" PRIu64 " page%s\n",
                    soundness->events, plural(soundness->events), soundness->pages,
                    plural(soundness->pages));
    }
}

/* What was found of a file before it failed to open shows where to look. */
static void print_first_parts(struct printer *printer, const char *path, bool as_json)
{
    struct dat_file file;

    file_open(&file, path, &(struct error){""});
    layout_print_parts(printer, &file, as_json);
    file_close(&file);
}

static int examine(const struct request *request)
{
    const char *path = request_input(request);
    struct soundness soundness = {0};
    struct error error = {""};
    struct trace *trace = trace_open_any(path, &error);
    struct screen screen;

    screen_open(&screen, request);
    if (request->walks_layout)
        print_first_parts(&screen.printer, path, request->json);
    if (trace && request->walks_layout)
        layout_print_streams(&screen.printer, trace, request->json, &soundness);
    else if (trace)
        soundness_examine(&soundness, trace, &(struct layout_visitor){0});
    if (trace) {
        error = trace->problem;
        trace_close(trace);
    }

    const char *problem =
        error.message[0] || !request->checks ? error.message : soundness.flaw.message;

    if (request->checks)
        print_verdict(&screen.printer.text, request, path, &soundness, problem);

    bool printed = screen_close(&screen);

    if (*problem)
        say("%s", problem);
    return !printed || error.message[0] ? EXIT_BAD_INPUT : *problem ? EXIT_FINDING : 0;
}

static int run(struct request *request)
{
    if (request->walks_layout || request->checks)
        return examine(request);
    return read_trace(request, VIEW_NOTHING,
                      request->json ? provenance_print_json : provenance_print);
}

const struct command info_command = {
    .name = "info",
    .bit = FOR_INFO,
    .run = run,
    .operands = "[FILE]",
    .max_operands = 1,
    .purpose = "say where, when and how a trace was recorded, and what was lost",
    .details =
        "Reads all of FILE (flyrec.dat), so it also finds out whether the file is whole.\n"
        "--check exits with 2 for damage, and with 1 for what only other readers would get wrong.",
    .examples = "  flyrec info\n"
                "  flyrec info --json bad.dat | jq .devices\n"
                "  flyrec info --check --layout trace.dat\n",
};
