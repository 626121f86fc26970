// SPDX-License-Identifier: MIT
#include "tool/analysis/info/description.h"
#include "tool/analysis/info/file_check.h"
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
                          const struct file_check *check, const char *problem)
{
    if (options->question.invocation.json) {
        json_open(out, NULL, '{');
        json_string(out, "file", path);
        json_bool(out, "sound", !*problem);
        json_string(out, "problem", *problem ? problem : NULL);
        json_bool(out, "checksums", check->has_checksums);
        json_unsigned(out, "pages", check->pages);
        json_unsigned(out, "events", check->events);
        text_add(out, "}\n");
    } else if (!*problem) {
        text_add_name(out, path);
        text_printf(out, " is sound: %" PRIu64 " event%s in %" PRIu64 " page%s\n", check->events,
                    plural(check->events), check->pages, plural(check->pages));
    }
}

/* The file is opened separately, since the parts found before a failure show where it is damaged.
 */
static void print_first_parts(const struct layout_printer *layout, const char *path)
{
    struct dat_file file;

    file_open(&file, path, &(struct error){""});
    layout_print_parts(layout, &file);
    file_close(&file);
}

static int examine(const struct info_options *options)
{
    const char *path = invocation_input(&options->question.invocation);
    struct error error = {""};
    struct trace *trace = trace_open_any(path, &error);
    struct screen screen;
    struct layout_printer layout = {.printer = &screen.printer,
                                    .as_json = options->question.invocation.json};
    struct file_check check = {.trace = trace, .layout = options->walks_layout ? &layout : NULL};

    screen_open(&screen, &options->question.invocation);
    if (options->walks_layout)
        print_first_parts(&layout, path);
    if (trace) {
        file_check_run(&check);
        error = trace->problem;
        trace_close(trace);
    }

    const char *problem = error.message[0] || !options->checks ? error.message : check.flaw.message;

    if (options->checks)
        print_verdict(&screen.printer.text, options, path, &check, problem);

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
                           &(struct answer_plan){.analysis = &description_analysis});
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
