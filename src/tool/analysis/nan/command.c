// SPDX-License-Identifier: MIT
#include "tool/analysis/nan/nan_watch.h"
#include "tool/analysis/question.h"

struct nan_options {
    struct question question;
    bool lists_all;
};

// clang-format off
static const struct option_row nan_rows[] = {
    {"all", FLAG_IN(struct nan_options, lists_all), .help = "list every argument that was not checked"}, {0}};
// clang-format on

static bool add_analysis(struct reader *reader, const struct question *question,
                         struct error *error)
{
    const struct nan_options *options = (const struct nan_options *)question;

    (void)error;
    nan_add_question(reader,
                     (struct nan_question){.is_command = true, .lists_all = options->lists_all});
    return true;
}

static int run(void *options)
{
    return question_answer(
        options, &(struct answer_plan){.add_analyses = add_analysis, .needs_recording = true});
}

const struct command nan_command = {
    .name = "nan",
    .run = run,
    .options_size = sizeof(struct nan_options),
    .tables = {{nan_rows},
               {launch_selection_options},
               {scope_options},
               {site_options},
               {input_file_option},
               SCREEN_TABLES},
    .operands = "[FILE]",
    .max_operands = 1,
    .purpose = "list the launches that made a NaN or an infinity",
    .details =
        "Reads FILE (flyrec.dat), which was recorded with --nan, and gives each kernel that made\n"
        "such a value, as against passing one on. NaNs come before infinities, and values that\n"
        "reached the host before those that did not. Exits with 1 if it finds any, and with 2 if\n"
        "it finds none but could not check everything.",
    .examples = "  flyrec record --nan ./app; flyrec nan\n"
                "  flyrec record --nan-above 1e6 ./app; flyrec nan    a blow-up that stays finite\n"
                "  flyrec nan --json | jq '.origins[0].site'\n",
};
