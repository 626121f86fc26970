// SPDX-License-Identifier: MIT
#include "tool/explain/hang_evidence.h"

/* As the same launch took before; no load on a machine explains that. */
#define TIMES_AS_LONG 1000
#define TIMES_WITHOUT_DOUBT 10             /* likewise; up to this, flyrec does not give up */
#define COMPILING_NS (600 * NS_PER_SECOND) /* a runtime may compile a kernel at its launch */

static bool has_course(json_object *checked, const char *course)
{
    return strcmp(replayed_string(checked, "course"), course) == 0;
}

static int64_t groups_run(json_object *checked)
{
    return replayed_number(replayed_member(checked, "checker"), "work_groups_run");
}

static bool has_run_all(json_object *checked)
{
    return groups_run(checked) &&
           groups_run(checked) >=
               replayed_number(replayed_member(checked, "checker"), "work_groups");
}

static bool has_loop(json_object *checked)
{
    return replayed_member(checked, "endless");
}

bool hang_check_was_short(json_object *checked)
{
    const char *problem = replayed_problem(checked);

    if (has_loop(checked) || has_run_all(checked))
        return false;
    return !*problem || strstr(problem, "timed out") || strstr(problem, "was stopped");
}

bool hang_check_saw_progress(json_object *checked)
{
    return has_loop(checked) ? has_course(checked, "nears") : groups_run(checked) != 0;
}

bool hang_exhausts_patience(const struct hang_facts *facts)
{
    return facts->running_ns >= HANG_PATIENCE_MINUTES * (60 * NS_PER_SECOND) &&
           !hang_check_saw_progress(facts->checked) &&
           !(facts->has_run_before && facts->running_ns / TIMES_WITHOUT_DOUBT <= facts->earlier_ns);
}

enum hang_sign hang_sign_of(const struct hang_facts *facts)
{
    json_object *checked = facts->checked, *fault = replayed_fault(checked);

    if (replayed_number(checked, "endless"))
        return SIGN_ENDLESS;
    if (facts->running_ns < HANG_GRACE_NS)
        return SIGN_NONE;
    if (has_course(checked, "repeats"))
        return SIGN_REPEATS;
    if (has_course(checked, "misses"))
        return SIGN_MISSES;
    if (has_course(checked, "waits"))
        return facts->is_host_blocked ? SIGN_WAITS : SIGN_NONE;
    /* The contents of its buffers may give a launch more to do than it had before. */
    if (has_course(checked, "nears"))
        return SIGN_NONE;
    if (replayed_failure_is(fault, "divergence") || replayed_failure_is(fault, "bad-access"))
        return SIGN_FAULT;
    if (facts->has_rival)
        return SIGN_NONE;
    if (!has_loop(checked) && has_run_all(checked))
        return facts->has_run_before || facts->running_ns >= COMPILING_NS ? SIGN_OUTRUN : SIGN_NONE;
    return facts->has_run_before && !hang_check_saw_progress(checked) &&
                   facts->running_ns / TIMES_AS_LONG > facts->earlier_ns
               ? SIGN_WAS_QUICK
               : SIGN_NONE;
}

const char *hang_sign_words(enum hang_sign sign)
{
    static const char *const words[SIGN_PAST_LIMIT + 1] = {
        [SIGN_REPEATS] = "its loop keeps coming back to the same state",
        [SIGN_MISSES] = "the counter of its loop misses the bound",
        [SIGN_WAITS] = "it waits for memory that nothing writes",
        [SIGN_FAULT] = "in a replay it ",
        [SIGN_OUTRUN] = "the checker ran all of it in less, so suspect the device or its compiler",
        [SIGN_WAS_QUICK] = "the same launch took less than a thousandth of that before"};

    return words[sign];
}
