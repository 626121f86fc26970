// SPDX-License-Identifier: MIT
#include "tool/explain/explanation.h"

#include "tool/explain/following.h"
#include "tool/format/launch.h"

#include <json-c/json.h>

/* What else went wrong, after the symptom. */
static void add_sequel(struct explanation *explanation, const struct nan_origin *origin)
{
    const struct observation *run = run_of(explanation);
    struct text *notes = &explanation->notes;

    if (origin && explanation->symptom != SYMPTOM_NAN) {
        text_add(notes, "also: there was a NaN or an infinity in ");
        render_numbered(notes, origin->first.value.launch, origin->first.value.kernel);
        text_add(notes, "; flyrec nan shows it from the trace\n");
    }
    if (run->slow.has_hung && run->slow.noted && explanation->symptom &&
        explanation->symptom != SYMPTOM_HANG) {
        text_add(notes, "also: ");
        render_launch_name(notes, &run->slow.noted->launch);
        text_add(notes,
                 run->slow.sign == SIGN_GAVE_UP ? " then showed no progress\n" : " then hung\n");
    }
    if (crash_signal(run) && explanation->symptom != SYMPTOM_CRASH)
        text_printf(notes, "also: the program then crashed with SIG%s\n",
                    sigabbrev_np(crash_signal(run)));
}

/* A NaN that went nowhere, or an infinity, says less than a crash or a hang does. */
static bool has_spread(const struct nan_origin *origin)
{
    const struct origin_spread *spread = origin_spread(origin);

    return sighting_severity(&origin->first.value) == SEVERITY_NAN &&
           (spread->reached_host || spread->launches);
}

/* Returns false if the run itself has nothing to follow. */
static bool follow_run(struct explanation *explanation, const struct nan_origin *origin)
{
    struct observation *run = run_of(explanation);
    const struct failed_call *call =
        failed_calls_judge(&run->failures, launch_has_failed(&run->launch));

    if (origin && has_spread(origin) && !(call && call->is_missed)) {
        follow_nan(explanation, origin);
        return true;
    }
    if (run->slow.has_hung || (run->slow.noted && run->launch.interrupted)) {
        follow_hang(explanation, run->slow.noted);
        return true;
    }
    if (follow_kernel_crash(explanation) || follow_fault(explanation))
        return true;
    if (call)
        follow_failed_call(explanation, call);
    else if (origin && !crash_signal(run))
        follow_nan(explanation, origin);
    return explanation->symptom != SYMPTOM_NONE;
}

void explanation_find(struct explanation *explanation)
{
    struct observation *run = run_of(explanation);
    const struct nan_origin *origin =
        run->nan && run->nan->verdict == NAN_FOUND ? run->nan->origins[0] : NULL;
    bool may_search = !run->launch.interrupted;

    notebook_finish(&run->notebook, may_search && (!origin || crash_signal(run)));
    stash_file_close(&run->stash);
    if (!follow_run(explanation, origin) && !(may_search && follow_hidden_fault(explanation))) {
        if (crash_signal(run))
            follow_host_crash(explanation);
        else if (run->nan && explanation->search.probe_divides)
            follow_nan(explanation, run->nan->origins[0]);
        else
            describe_no_symptom(explanation);
    }
    add_sequel(explanation, origin);
}

const char *explanation_verdict(const struct explanation *explanation)
{
    return explanation->symptom ? "found" : explanation->is_unknown ? "unknown" : "clean";
}

int explanation_status(const struct explanation *explanation)
{
    return explanation->symptom ? EXIT_FINDING : explanation->is_unknown ? EXIT_BAD_INPUT : 0;
}

void explanation_free(struct explanation *explanation)
{
    text_free(&explanation->headline);
    text_free(&explanation->details);
    text_free(&explanation->notes);
    json_object_put(explanation->finding);
    fault_search_free(&explanation->search);
}
