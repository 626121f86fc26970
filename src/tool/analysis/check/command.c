// SPDX-License-Identifier: MIT
#include "shared/api/api.h"
#include "shared/settings/selection.h"
#include "tool/analysis/check/history.h"
#include "tool/analysis/check/wording.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/output/terminal.h"
#include "tracedat/reader.h"
#include "util/io.h"

#include <inttypes.h>

static bool left_calls_out(const struct settings *recorded)
{
    const unsigned needed =
        CLASS_KERNEL | CLASS_TRANSFER | CLASS_ALLOCATION | CLASS_SYNC | CLASS_QUERY | CLASS_SETUP;

    for (size_t i = 0; i < API_COUNT; i++)
    for (size_t j = 0; j < apis[i]->function_count; j++)
        if ((apis[i]->functions[j].class & needed) &&
            !selection_to_record(recorded, apis[i]->functions[j].name).succeeded)
            return true;
    return selection_limits_launches(recorded) || recorded->text[SETTING_DEVICE];
}

/* Why events may be missing where no gap is marked; NULL if none is. */
static const char *why_partial(const struct trace *trace, const struct settings *recorded)
{
    static const unsigned cuts[] = {META_STOPPED, META_PAST_CAP, META_EVICTED, META_OVERWRITTEN,
                                    META_DAMAGED_PAGES};

    if (trace->problem.message[0])
        return trace->problem.message;
    if (metadata_has(&trace->metadata, META_REDACTED))
        return "the trace is redacted";
    if (left_calls_out(recorded))
        return "the trace has only the calls that were selected";
    for (size_t i = 0; i < COUNT_OF(cuts); i++) {
        const char *value = metadata_next(&trace->metadata, cuts[i], NULL);

        if (settings_have_window(recorded) || (value && strcmp(value, "0") != 0))
            return "the trace has only a part of the run";
    }
    return NULL;
}

static void say_what_lacks(const struct check *check, const char *partial)
{
    const struct catalog *catalog = &check->catalog;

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
    diagnose_sites(&check->sites);
}

static int run(struct request *request)
{
    struct error error;
    struct trace *trace = trace_open(request_input(request), &error);
    struct screen screen;
    struct check check;

    if (!trace) {
        say("%s", error.message);
        return EXIT_BAD_INPUT;
    }
    check_start(&check);
    for (const struct event *event; (event = trace_next(trace));)
        check_feed(&check, event);

    const char *partial = why_partial(trace, &check.catalog.recorded);

    check_finish(&check, partial || check.catalog.untraced);
    screen_open(&screen, request);
    (request->json ? check_print_json : check_print)(&screen.printer, &check);

    bool is_faulty = check.flaws.of_kind[FLAW_RACE] || check.flaws.of_kind[FLAW_UNINITIALIZED];
    int status = !screen_close(&screen) || trace->problem.message[0] ? EXIT_BAD_INPUT
                 : is_faulty                                         ? EXIT_FINDING
                 : check.catalog.untraced                            ? EXIT_BAD_INPUT
                                                                     : 0;

    say_what_lacks(&check, partial);
    check_free(&check);
    trace_close(trace);
    return status;
}

const struct command check_command = {
    .name = "check",
    .bit = FOR_CHECK,
    .run = run,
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
