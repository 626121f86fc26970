// SPDX-License-Identifier: MIT
/* When an analysis that runs beside the collector gives up, so that the program need not wait. */
#include "tool/run/early_answer.h"
#include "tool/analysis/nan/nan_watch.h"
#include "unit.h"

static void fall_behind_briefly(struct early_answer *answer, uint64_t until)
{
    for (int round = 0; round < EARLY_ANSWER_MAX_ROUNDS_BEHIND; round++)
        assert_true(early_answer_keep_up(answer, until, true));
}

TEST(only_a_lasting_backlog_while_the_program_runs_ends_the_analysis)
{
    static const struct drain drain;
    static struct early_answer answer;

    early_answer_start(&answer, &nan_analysis, NULL, &drain);
    fall_behind_briefly(&answer, NS_PER_SECOND);
    assert_true(early_answer_keep_up(&answer, NS_PER_SECOND, false));
    fall_behind_briefly(&answer, NS_PER_SECOND);
    fall_behind_briefly(&answer, UINT64_MAX);
    assert_false(early_answer_keep_up(&answer, NS_PER_SECOND, true));
    early_answer_free(&answer);
    assert_false(early_answer_print(&answer, NULL, NULL, NULL, false));
}

RUN(cmocka_unit_test(only_a_lasting_backlog_while_the_program_runs_ends_the_analysis))
