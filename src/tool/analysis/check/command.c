// SPDX-License-Identifier: MIT
#include "tool/analysis/check/check.h"
#include "tool/analysis/check/history.h"
#include "tool/analysis/question.h"
#include "tool/diagnose/diagnosis.h"
#include "util/io.h"

#include <inttypes.h>

/* NULL unless something of CHECK_DOUBTS_ALL is lacking. */
static const char *why_partial(const struct reader *reader)
{
    return reader->lacks & LACKS_DAMAGED_PART      ? reader->trace->problem.message
           : reader->lacks & LACKS_REDACTED_VALUES ? "the trace is redacted"
           : reader->lacks & LACKS_DESELECTED ? "the trace has only the calls that were selected"
           : reader->lacks & CHECK_DOUBTS_ALL ? "the trace has only a part of the run"
                                              : NULL;
}

int check_conclude(void *state, struct reader *reader)
{
    const struct check *check = state;
    const struct catalog *catalog = &reader->catalog;
    const char *partial = why_partial(reader);

    diagnose_emptiness(catalog, "the recorded program");
    if (partial)
        say("%s, so no finding is certain, and some may be missing", partial);
    else if (check->gap_from != UINT64_MAX)
        say("%" PRIu64 " event%s lost, so no finding from there on is certain, and some may be "
            "missing; record with --on-full wait",
            catalog->lost, catalog->lost == 1 ? " was" : "s were");
    diagnose_untraced(catalog, "the program", "no finding is certain, and some may be missing");
    if (check->commands && !check->timed)
        say("the trace has no device times, so most hidden waits cannot be found");
    if (check->was_too_wide)
        say("a command followed over %d others that have no order among them, so races with the "
            "oldest of those may be missing",
            ORDER_MAX_WIDTH);
    if (check->search_gave_up)
        say("a command overlapped over %d accesses that the host had not waited for, so some of "
            "its races may be missing",
            HISTORY_MAX_STEPS);
    if (check->flaws.overflowed)
        say("only the first %d findings of a kind are shown", FLAWS_MAX);
    diagnose_sites(&reader->sites);
    if (reader->lacks & LACKS_DAMAGED_PART)
        return EXIT_BAD_INPUT;
    if (check->flaws.of_kind[FLAW_RACE] || check->flaws.of_kind[FLAW_UNINITIALIZED])
        return EXIT_FINDING;
    return reader->lacks & LACKS_UNTRACED_CALLS ? EXIT_BAD_INPUT : 0;
}

static int run(void *question)
{
    return question_answer(question, &(struct answer_plan){.analysis = &check_analysis,
                                                           .needs_recording = true,
                                                           .has_own_caveats = true});
}

const struct command check_command = {
    .name = "check",
    .run = run,
    .options_size = sizeof(struct question),
    .tables = {SCREEN_TABLES},
    .operands = "[FILE]",
    .max_operands = 1,
    .purpose = "find races between queues, unwritten inputs and hidden waits",
    .details =
        "Works out which commands of FILE (flyrec.dat) must come before which, whatever their\n"
        "timing was. Reports races, reads of what nothing wrote, calls that blocked or left\n"
        "the device idle, and work that was done again. Exits with 1 for the first two.",
    .examples = "  flyrec record ./app && flyrec check\n"
                "  flyrec check --json | jq '.findings[] | select(.certain).detail'\n",
};
