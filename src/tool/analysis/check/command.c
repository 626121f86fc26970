// SPDX-License-Identifier: MIT
#include "tool/analysis/check/buffers.h"
#include "tool/analysis/check/check.h"
#include "tool/analysis/check/suppressions.h"
#include "tool/analysis/check/waits.h"
#include "tool/analysis/question.h"
#include "tool/diagnose/diagnosis.h"
#include "util/io.h"

#include <inttypes.h>

struct check_options {
    struct question question;
    bool strict, all;
    const char *suppress, *write_suppressions;

    struct suppressions suppressions;
    struct output written; /* prepared only with `write_suppressions` */
};

// clang-format off
static const struct option_row check_rows[] = {
    {"all", 0, NULL, FLAG_IN(struct check_options, all), .help = "show every finding and hint in full"},
    {"strict", 0, NULL, FLAG_IN(struct check_options, strict), .help = "count hints as findings"},
    {"suppress", 0, "FILE", TEXT_IN(struct check_options, suppress),
     .help = "leave out the findings that FILE accepts"},
    {"write-suppressions", 0, "FILE", TEXT_IN(struct check_options, write_suppressions),
     .help = "write a FILE that accepts all of them"},
    {0}};
// clang-format on

static bool write_suppressions(struct check *check, struct output *output)
{
    struct text text = {0};
    struct error error;
    int fd = output_begin(output);

    suppressions_write(check->suppressions, &check->flaws, &text);

    bool is_written = fd >= 0 && output_end(output, fd, write_all(fd, text.data, text.length));

    if (!is_written) {
        output_fail(output, &error);
        say_error(&error);
    }
    text_free(&text);
    return is_written;
}

int check_conclude(void *state, struct reader *reader)
{
    struct check *check = state;
    const struct catalog *catalog = &reader->catalog;
    const char *partial = reader->lacks & LACKS_DAMAGED_PART ? reader->trace->problem.message
                          : reader->lacks & CHECK_DOUBTS_ALL ? check_why_incomplete(check)
                                                             : NULL;

    diagnose_emptiness(catalog, "the recorded program");
    if (partial)
        say("%s, so no finding is certain, and some may be missing", partial);
    else if (catalog_host_lost(catalog))
        say("%" PRIu64 " event%s lost, so no finding from there on is certain, and some may be "
            "missing; record with --on-full wait",
            catalog->lost, catalog->lost == 1 ? " was" : "s were");
    diagnose_untraced(catalog, "the program", "no finding is certain, and some may be missing");
    if (check->commands && waits_are_disturbed(&catalog->recorded))
        say("hidden waits are not looked for, since --sync, --hash and --nan hold calls up "
            "themselves");
    else if (check->commands && !check->timed)
        say("the trace has no device times, so most hidden waits cannot be found");
    if (check->was_too_wide)
        say("a command followed over %d others that have no order among them, so races with the "
            "oldest of those may be missing",
            ORDER_MAX_WIDTH);
    if (check->search_gave_up)
        say("a command overlapped over %d accesses that the host had not waited for, or a buffer "
            "had over %d mappings, so some findings may be missing",
            HISTORY_MAX_STEPS, BUFFER_MAX_MAPPINGS);
    if (check->suppressions->unused)
        say("%zu suppression%s matched nothing, the first in line %zu", check->suppressions->unused,
            plural(check->suppressions->unused), check->suppressions->first_unused);
    if (check->flaws.overflowed)
        say("only the first %d findings of a kind are shown", FLAWS_MAX);
    diagnose_sites(&reader->catalog, &reader->sites);
    if ((check->suppressions_out && !write_suppressions(check, check->suppressions_out)) ||
        (reader->lacks & LACKS_DAMAGED_PART))
        return EXIT_BAD_INPUT;

    enum check_verdict verdict = check_verdict_of(check);

    return verdict == CHECK_FOUND ? EXIT_FINDING : verdict == CHECK_UNKNOWN ? EXIT_BAD_INPUT : 0;
}

static bool add_analysis(struct reader *reader, const struct question *question,
                         struct error *error)
{
    struct check_options *options = (struct check_options *)question;
    struct check *check = reader_add(reader, &check_analysis);

    check->is_strict = options->strict;
    check->shows_all = options->all;
    check->suppressions = &options->suppressions;
    check->suppressions_out = options->write_suppressions ? &options->written : NULL;
    return !options->suppress ||
           suppressions_read(&options->suppressions, options->suppress, error);
}

/* The file of --suppress is not noted as an input, so that it can be brought up to date. */
static int run(void *given)
{
    struct check_options *options = given;
    const struct invocation *invocation = &options->question.invocation;
    struct error error;

    file_uses_read(invocation->files, invocation_input(invocation), "an input");
    if (options->write_suppressions &&
        !output_prepare(&options->written, options->write_suppressions, invocation->files,
                        OUTPUT_PUBLIC, &error))
        return bad_input("%s", error.message);

    int status =
        question_answer(&options->question, &(struct answer_plan){.add_analyses = add_analysis,
                                                                  .needs_recording = true,
                                                                  .has_own_caveats = true});

    if (options->write_suppressions)
        output_free(&options->written);
    suppressions_free(&options->suppressions);
    return status;
}

const struct command check_command = {
    .name = "check",
    .run = run,
    .options_size = sizeof(struct check_options),
    .tables = {{check_rows}, {site_options}, {input_file_option}, SCREEN_TABLES},
    .operands = "[FILE]",
    .max_operands = 1,
    .purpose = "find races, unwritten inputs, misuses and hidden waits",
    .details =
        "Works out which commands of FILE (flyrec.dat) must come before which, whatever their\n"
        "timing was. Finds races, reads of what nothing wrote, and misuses of the API that only\n"
        "some drivers forgive; a recording with --hash shows more of those. Guesses, calls that\n"
        "blocked, loops of small transfers and work that was done again are hints. Exits with 1\n"
        "for a finding, and with 2 if there is none but the trace lacks a part.",
    .examples = "  flyrec record --hash ./app && flyrec check\n"
                "  flyrec check --write-suppressions accepted.txt\n"
                "  flyrec check --strict --suppress accepted.txt\n"
                "  flyrec check --json | jq '.findings[] | select(.hint | not).detail'\n",
};
