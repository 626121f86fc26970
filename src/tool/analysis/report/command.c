// SPDX-License-Identifier: MIT
#include "tool/analysis/last_points/last_points.h"
#include "tool/analysis/nan/nan_watch.h"
#include "tool/analysis/report/report.h"

// clang-format off
const struct option_row listing_options[] = {
    {"names-only", FLAG_IN(struct listing_options, names_only), .help = "launches without their arguments"},
    {"time", 't', FLAG_IN(struct listing_options, times), .help = "the time of each line, and how long calls took"},
    {"call-times", 'T', FLAG_IN(struct listing_options, call_times), .help = "the time that the host spent in each call"},
    {"source", FLAG_IN(struct listing_options, source), .help = "the file and line of each trace point"},
    {0}};

static const struct option_row report_rows[] = {
    {"latency", 'l', FLAG_IN(struct report_options, listing.latency),
     .help = "the flags and the preempt count of a kernel's or an\nimported event, as in d.h1."},
    {"nan", FLAG_IN(struct report_options, nan_only), .help = "only what --nan found when it was recorded"}, {0}};
// clang-format on

struct listing *report_add_analysis(struct reader *reader, bool json,
                                    struct listing_options options)
{
    if (json) {
        reader_add(reader,
                   reader->filter.is_active ? &selected_lines_analysis : &all_lines_analysis);
        return NULL;
    }

    struct listing *listing = reader_add(reader, &listing_analysis);

    listing->options = options;
    return listing;
}

static bool add_analyses(struct reader *reader, const struct question *question,
                         struct error *error)
{
    const struct report_options *options = (const struct report_options *)question;

    (void)error;
    if (options->nan_only) {
        nan_add_question(reader, (struct nan_question){0});
    } else if (report_add_analysis(reader, question->invocation.json, options->listing)) {
        reader_add(reader, &last_points_analysis);
        reader_add(reader, &nan_analysis);
    }
    return true;
}

int report_trace(const struct report_options *options)
{
    return question_answer(&options->question, &(struct answer_plan){.add_analyses = add_analyses});
}

bool report_write_listing(const char *path, struct output *text)
{
    struct report_options options = {
        .question.invocation = {.operands = (char *[]){(char *)path, NULL}, .operand_count = 1}};

    settings_init(&options.question.invocation.settings);
    return !question_answer(&options.question,
                            &(struct answer_plan){.add_analyses = add_analyses, .text = text});
}

static int run(void *options)
{
    return report_trace(options);
}

const struct command report_command = {
    .name = "report",
    .run = run,
    .options_size = sizeof(struct report_options),
    .tables = {SELECTION_TABLES,
               {value_options},
               {type_option},
               {site_options},
               {listing_options, offsetof(struct report_options, listing)},
               {report_rows},
               DECODING_TABLES,
               SCREEN_TABLES},
    .operands = "[FILE]",
    .max_operands = 1,
    .purpose = "print a trace",
    .details =
        "Shows every call of FILE (flyrec.dat), with its launch, transfer or buffer below it.\n"
        "With --json, prints a line for each stored event. FILE may be any trace.dat, such as\n"
        "a kernel's.",
    .examples = "  flyrec report -e kernel,error              launches, and the calls that failed\n"
                "  flyrec report --kernel saxpy --launch 3 -e kernel\n"
                "  flyrec report --type 'gemm:a=bf16' bad.dat\n"
                "  flyrec report -e 'sched_*' --cpu 2 --from 12.5 --to 12.6 trace.dat\n"
                "  flyrec report --json | jq 'select(.event == \"launch\").text'\n",
};
