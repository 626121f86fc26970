// SPDX-License-Identifier: MIT
/* The explanation of a launch that does not end, or of a deadlock on the host. */
#include "tool/explain/following.h"

#include <json-c/json.h>

#define HANG_CHECK_NS (5 * NS_PER_SECOND)

/* What the checker says of a launch that does not end. It may have been at work for a while. */
static json_object *check_loop(struct explanation *explanation, const struct noted_launch *noted)
{
    struct observation *run = run_of(explanation);

    if (noted == run->slow.noted && run->checker.pid && !run->slow.checked) {
        if (run->launch.interrupted)
            observation_say(
                run, "the program was stopped; waiting for the checker, which Ctrl-C stops too");
        explanation->search.was_interrupted = !replays_await(&run->checker);
        run->slow.checked = replays_finish_one(&run->checker);
    }
    if (noted == run->slow.noted && run->slow.checked)
        return json_object_get(run->slow.checked);
    return explanation_replay(explanation, noted, HANG_CHECK_NS, HUNG_REPLAY_NS);
}

void follow_hang(struct explanation *explanation, const struct noted_launch *noted)
{
    const struct slow_launch *slow = &run_of(explanation)->slow;
    struct text *headline = &explanation->headline;

    if (slow->is_deadlock) {
        explanation->symptom = SYMPTOM_HANG;
        text_add(headline, "the program hangs on the host");
        describe_host(explanation);
        text_add(&explanation->details, "  no kernel runs, and every thread waits for another, as "
                                        "when a user event is never set\n");
        return;
    }
    if (noted) {
        explanation_blame(explanation, noted);
        explanation_conclude(explanation, check_loop(explanation, noted), NULL);
    } else {
        text_add(headline, "a graph or command buffer");
    }

    bool is_proved = replayed_number(explanation->finding, "endless");
    bool is_refuted = slow->has_ended && slow->sign != SIGN_PAST_LIMIT;
    bool has_evidence = is_proved || (slow->has_hung && slow->sign != SIGN_GAVE_UP);

    explanation->symptom = has_evidence && !is_refuted ? SYMPTOM_HANG : SYMPTOM_NONE;
    explanation->is_unknown = !explanation->symptom;
    if (is_refuted) {
        text_add(headline, " seemed to hang, but ended while the program was being stopped");
        text_add(&explanation->notes, "allow it more with --hang TIME\n");
    } else if (is_proved) {
        text_add(headline, " hangs in a loop that never ends");
    } else if (slow->sign == SIGN_GAVE_UP) {
        text_add(headline, " may hang: it showed no progress in ");
        text_add_duration(headline, slow->waited_ns);
        text_add(headline, ", so flyrec ended the program");
        text_add(&explanation->notes, "if it is only slow, allow it more with --hang TIME\n");
    } else if (slow->has_hung) {
        text_add(headline, " hangs: it had not ended after ");
        text_add_duration(headline, slow->waited_ns);
        if (hang_sign_words(slow->sign))
            text_printf(headline, ", and %s", hang_sign_words(slow->sign));
        if (slow->sign == SIGN_FAULT)
            finding_add_summary(headline, replayed_fault(slow->checked));
        text_add(&explanation->notes, "if it is only slow, allow it more with --hang TIME\n");
    } else {
        text_add(headline, " was still running when the program was stopped");
    }
}
