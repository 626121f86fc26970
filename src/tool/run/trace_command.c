// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/stat.h"
#include "tool/run/run.h"
#include "tool/run/visit.h"
#include "util/io.h"

struct trace_options {
    struct run_options run;
    const char *parse_file;
};

// clang-format off
static const struct option_row trace_rows[] = {
    {"summary", 'c', FLAG_IN(struct run_options, live.summary), .help = "print only the summary, at the end"},
    {"pid", 'p', "PID", OPTION_SOLE_OPERAND, .help = "watch a program that is running already"},
    {"version", 'V', FLAG_IN(struct invocation, version), .help = "show flyrec's version"},
    {0}};
// clang-format on

/* With --input-file, this command is flyrec report, or with -c flyrec stat. */
static int read_input_file(const struct trace_options *options)
{
    const struct run_options *run = &options->run;
    struct question question = {
        .invocation = run->invocation,
        .messages = run->live.messages,
        .elf_file = run->elf_file,
        .parse_file = options->parse_file ? options->parse_file : run->invocation.output,
    };

    if (run->output_file || run->log_file)
        return bad_input("with --input-file, --parse-file names the output");
    question.invocation.no_pager = false;
    if (run->live.summary)
        return stat_trace(&(struct stat_options){.question = question});
    return report_trace(
        &(struct report_options){.question = question, .listing = run->live.listing});
}

static int watch_running_program(const struct run_options *options)
{
    struct visit visit;
    struct error error;

    if (!visit_prepare(&visit, options, &error))
        return bad_input("%s", error.message);

    int status = run_visit(options, &visit, true, options->output_file);

    visit_end(&visit);
    return status;
}

static int run(void *given)
{
    struct trace_options *options = given;
    struct invocation *invocation = &options->run.invocation;
    const struct live_options *live = &options->run.live;
    struct settings *settings = &invocation->settings;
    struct error error;

    bool has_pid = invocation->operand_option && strcmp(invocation->operand_option, "pid") == 0;

    if (invocation->operand_is_from_option && !has_pid)
        return read_input_file(options);
    if (options->parse_file)
        return bad_input(
            "--parse-file needs --input-file; while a program runs, --log-file takes the text");
    if (!settings->text[SETTING_VALUES] && !live->summary && !live->listing.names_only &&
        !settings->critical_only)
        settings_set(settings, SETTING_VALUES, "8", &error);
    return has_pid ? watch_running_program(&options->run)
                   : run_program(&options->run, true, options->run.output_file);
}

const struct command trace_command = {
    .name = "trace",
    .run = run,
    .runs_a_program = true,
    .options_size = sizeof(struct trace_options),
    .tables = {RUN_TABLES,
               {listing_options, offsetof(struct run_options, live.listing)},
               {channel_option, offsetof(struct run_options, live.messages.channels)},
               {input_file_option},
               {parse_file_option, offsetof(struct trace_options, parse_file)},
               {colour_option},
               {trace_rows}},
    .operands = "[--] PROGRAM... | -p PID",
    .max_operands = INT_MAX,
    .purpose = "run a program, and print what it asks of the device",
    .details =
        "Prints to standard error. Without -e it shows launches with their values, transfers,\n"
        "the creation and release of buffers, every call that fails, and the events of channels.",
    .examples =
        "  flyrec ./app                               launches, with values before and after\n"
        "  flyrec -e all ./app                        every call too\n"
        "  flyrec --kernel 'gemm*' --launch 3 ./app   the third launch of each such kernel\n"
        "  flyrec -p 4242 --duration 5s               a program that runs with flyrec's library\n"
        "  flyrec -c python3 train.py                 where the time went\n"
        "  flyrec --kernel-trace dma                  a kernel driver's events, until Ctrl-C\n",
};
