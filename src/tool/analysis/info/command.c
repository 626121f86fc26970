// SPDX-License-Identifier: MIT
#include "tool/analysis/info/layout.h"
#include "tool/analysis/info/provenance.h"
#include "tool/analysis/question.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "util/io.h"

#include <inttypes.h>

struct info_options {
    struct question question;
    bool walks_layout, checks;
};

// clang-format off
static const struct option_row info_rows[] = {
    {"layout", FLAG_IN(struct info_options, walks_layout),
     .help = "list its sections, pages and records, with their offsets"},
    {"check", FLAG_IN(struct info_options, checks), .help = "name the first thing that is wrong with it"},
    {0}};
// clang-format on

static void print_verdict(struct text *out, const struct info_options *options, const char *path,
                          const struct soundness *soundness, const char *problem)
{
    if (options->question.invocation.json) {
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

static int examine(const struct info_options *options)
{
    const char *path = invocation_input(&options->question.invocation);
    struct soundness soundness = {0};
    struct error error = {""};
    struct trace *trace = trace_open_any(path, &error);
    struct screen screen;

    screen_open(&screen, &options->question.invocation);
    if (options->walks_layout)
        print_first_parts(&screen.printer, path, options->question.invocation.json);
    if (trace && options->walks_layout)
        layout_print_streams(&screen.printer, trace, options->question.invocation.json, &soundness);
    else if (trace)
        soundness_examine(&soundness, trace, &(struct layout_visitor){0});
    if (trace) {
        error = trace->problem;
        trace_close(trace);
    }

    const char *problem =
        error.message[0] || !options->checks ? error.message : soundness.flaw.message;

    if (options->checks)
        print_verdict(&screen.printer.text, options, path, &soundness, problem);

    bool printed = screen_close(&screen);

    if (*problem)
        say("%s", problem);
    return !printed || error.message[0] ? EXIT_BAD_INPUT : *problem ? EXIT_FINDING : 0;
}

static int run(void *given)
{
    struct info_options *options = given;

    if (options->walks_layout || options->checks)
        return examine(options);
    return question_answer(&options->question,
                           &(struct answer_plan){.analysis = &provenance_analysis});
}

const struct command info_command = {
    .name = "info",
    .run = run,
    .options_size = sizeof(struct info_options),
    .tables = {{info_rows}, {input_file_option}, SCREEN_TABLES},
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
