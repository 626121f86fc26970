// SPDX-License-Identifier: MIT
#include "tool/cases/replay/reduce/reduce.h"

#include "tool/cases/replay/isolate.h"
#include "tool/cases/replay/judge.h"
#include "tool/cases/replay/reduce/shrink.h"
#include "tool/cases/replay/report.h"
#include "tool/cases/replay/sanitize.h"
#include "tool/options/command.h"
#include "util/alloc.h"
#include "util/io.h"

#include <stdlib.h>

#define STEADY_CHECKS 3 /* in all of which a steady failure shows */
#define FLAKY_TRIES 8   /* in one of which any other must */
#define CAREFUL_PATIENCE 4

static bool is_reducible(const struct verdict *verdict)
{
    return verdict->result == RESULT_FAIL && verdict->failure != FAILURE_DAMAGED;
}

/* What a look through the cases has met, other than a failure. */
struct case_survey {
    size_t looked_at, passed, unchecked;
    struct text obstacle; /* of the first case that could not be run, or else checked */
};

static void note_case(struct case_survey *survey, const struct folder_case *entry,
                      const struct failing *failing, bool is_checked)
{
    const char *detail = failing->overall.detail;
    bool has_passed = failing->overall.result == RESULT_PASS;
    bool is_unchecked = has_passed && is_checked && !checked_all(&failing->checked);

    survey->passed += has_passed;
    survey->unchecked += is_unchecked;
    if (survey->obstacle.length || (has_passed && !is_unchecked))
        return;
    text_add(&survey->obstacle, "; ");
    render_case_name(&survey->obstacle, entry, false);
    text_add(&survey->obstacle, ": ");
    if (is_unchecked)
        checked_add_caveat(&survey->obstacle, &failing->checked);
    else
        text_add_bytes(&survey->obstacle, detail, strcspn(detail, "\n"));
}

/* Takes the first case that fails by more than rounding, or else the first that fails. */
static bool find_failure(struct reduction *reduction, bool sanitizes, uint64_t time_ns,
                         struct case_survey *survey)
{
    const struct reduce_request *request = reduction->request;
    const struct case_folder *folder = request->folder;
    struct replay_plan plan = {.folder = folder, .options = request->options, .job = judge_case};
    struct oracle *oracle = &reduction->oracle;
    struct failing *failing = &oracle->latest;
    struct replayer replayer = {0};
    uint64_t start = clock_ns(CLOCK_MONOTONIC);
    bool is_found = false;

    text_free(&survey->obstacle);
    *survey = (struct case_survey){0};
    for (size_t i = 0; i < folder->count && clock_ns(CLOCK_MONOTONIC) - start <= time_ns; i++) {
        bool is_checked = sanitizes || folder->cases[i].test.needs_checker;

        memset(failing, 0, sizeof *failing);
        replay_case(&replayer, &plan, i, &failing->device);
        failing->overall = failing->device;
        if (failing->device.result == RESULT_NO_DEVICE)
            break;
        if (is_checked)
            sanitize_case(&plan, i, &failing->overall, &failing->checked);
        survey->looked_at++;
        note_case(survey, &folder->cases[i], failing, is_checked);

        bool is_rounding = failing->overall.failure == FAILURE_ROUNDING;

        if (!is_reducible(&failing->overall) || (is_found && is_rounding))
            continue;
        is_found = true;
        oracle->original = *failing;
        oracle->index = i;
        if (!is_rounding)
            break;
    }
    replayer_stop(&replayer);
    reduction->later_cases = folder->count - survey->looked_at;
    return is_found;
}

static bool choose_case(struct reduction *reduction, struct error *error)
{
    const struct reduce_request *request = reduction->request;
    const struct verdict *latest = &reduction->oracle.latest.device;
    struct case_survey survey = {0};
    bool is_found = find_failure(reduction, request->sanitizes, UINT64_MAX, &survey);

    if (!is_found && latest->result != RESULT_NO_DEVICE && !request->sanitizes && survey.passed) {
        say("no case fails on the device, so they are run as with --sanitize");
        is_found = find_failure(reduction, true, request->time_ns, &survey);
    }
    if (!is_found && latest->result == RESULT_NO_DEVICE)
        error_set(error, "%s", latest->detail);
    else if (!is_found && reduction->later_cases)
        error_set(error,
                  "none of the first %zu cases fails, and --search-time is up; select a case with "
                  "--kernel and --launch",
                  survey.looked_at);
    else if (!is_found)
        error_set(error, "no case fails, so there is nothing to reduce: %zu of %zu passed%s",
                  survey.passed, survey.looked_at, text_string(&survey.obstacle));
    text_free(&survey.obstacle);
    return is_found;
}

/* Runs the draft until it is known to fail always, sometimes or hardly ever. */
static void count_failures(struct reduction *reduction, enum rigour rigour)
{
    struct oracle *oracle = &reduction->oracle;
    bool hangs = verdict_is_hang(&oracle->original.device);
    unsigned least = hangs ? 1 : STEADY_CHECKS, most = hangs ? 2 : FLAKY_TRIES;

    reduction->checks = reduction->failures = 0;
    do {
        reduction->checks++;
        if (oracle_fails(oracle, rigour)) {
            reduction->failures++;
            reduction->result = oracle->latest;
        }
    } while (!reduction->draft.store.problem &&
             reduction->checks < (reduction->failures == reduction->checks ? least : most));
}

static bool has_search_paths(const struct reduction *reduction)
{
    const struct test_case *test = &reduction->oracle.folder->cases[reduction->oracle.index].test;
    const char *given = reduction->request->options->build_options;
    bool has = given && strstr(given, "-I");

    for (size_t i = 0; i < test->unit_count; i++)
        has |= test->units[i].options && strstr(test->units[i].options, "-I");
    return has;
}

/* Makes a new draft of the whole case, and sees how often that fails. */
static bool begin_draft(struct reduction *reduction, bool keeps_paths, struct error *error)
{
    const struct reduce_request *request = reduction->request;
    struct oracle *oracle = &reduction->oracle;
    struct draft *draft = &reduction->draft;

    draft_close(draft);
    if (!draft_open(draft, request->target, request->folder,
                    &request->folder->cases[oracle->index].test, request->options, keeps_paths,
                    error))
        return false;
    oracle_adopt(oracle, draft);
    reduction->original_values = reduction->failures = 0;
    for (size_t i = 0; i < draft->test->count; i++)
        reduction->original_values += count_nonzero(&draft->values[i]);
    if (shrink_to_defect(oracle)) {
        count_failures(reduction, RIGOUR_QUICK);
        draft->test->groups.count = reduction->failures ? draft->test->groups.count : 0;
    }
    if (!reduction->failures)
        count_failures(reduction, RIGOUR_QUICK);
    if (!reduction->failures && !keeps_paths && has_search_paths(reduction))
        return begin_draft(reduction, true, error);
    return reduction->failures ||
           fail(error,
                "it failed once, but not in that way in %u more runs, so nothing was written; "
                "--repeat N makes a rare failure likelier",
                reduction->checks);
}

/* A quick search may be misled by what a process keeps, by a slow run, or by undefined results. */
static bool search_and_verify(struct reduction *reduction, struct error *error)
{
    struct oracle *oracle = &reduction->oracle;

    for (int attempt = 0; attempt < 2 && !reduction->draft.store.problem; attempt++) {
        if (attempt) {
            say("the smallest case does not hold up, so the search starts again with more care");
            oracle->patience_ns *= CAREFUL_PATIENCE;
        }
        if (!begin_draft(reduction, false, error))
            return false;

        bool is_flaky = reduction->failures < reduction->checks;

        reduction->is_complete =
            shrink_draft(&(struct shrinking){.oracle = oracle,
                                             .time_ns = reduction->request->time_ns,
                                             .tries = is_flaky ? FLAKY_TRIES : 1,
                                             .is_careful = attempt > 0});
        count_failures(reduction, RIGOUR_FULL);
        if (reduction->failures >= (is_flaky || attempt ? 1 : reduction->checks) &&
            (attempt || oracle_is_sound(oracle)))
            return true;
    }
    return fail(error, "the reduced case does not fail in a new process, so nothing was written");
}

static bool reduce_chosen(struct reduction *reduction, struct error *error)
{
    const struct reduce_request *request = reduction->request;
    struct oracle *oracle = &reduction->oracle;
    struct text name = {0};

    render_case_name(&name, &request->folder->cases[oracle->index], false);
    say("reducing %s (%s)", text_string(&name), failure_name(oracle->original.overall.failure));
    text_free(&name);
    oracle_open(oracle);

    bool is_reduced = search_and_verify(reduction, error);

    if (reduction->draft.store.problem)
        is_reduced = fail(error, "cannot write %s: %s", request->target,
                          strerror(reduction->draft.store.problem));
    if (is_reduced)
        reduction->rehearsal = rehearse_reproducer(oracle);
    oracle_close(oracle);
    return is_reduced && draft_place(&reduction->draft, error);
}

int reduce_cases(const struct reduce_request *request, struct text *out)
{
    struct reduction *reduction = xzalloc(sizeof *reduction);
    struct error error;

    reduction->request = request;
    reduction->oracle.folder = request->folder;
    reduction->oracle.given = request->options;

    bool is_written = draft_check_target(request->target, &error) &&
                      choose_case(reduction, &error) && reduce_chosen(reduction, &error);

    if (is_written)
        (request->is_json ? reduction_add_json : reduction_add_text)(reduction, out);
    else
        say("%s", error.message);
    draft_close(&reduction->draft);
    free(reduction);
    return is_written ? 0 : EXIT_BAD_INPUT;
}
