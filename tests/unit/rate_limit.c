// SPDX-License-Identifier: MIT
#include "unit.h"

#include "tool/analysis/incident/rate_limit.h"

#define START (1000 * NS_PER_SECOND)

TEST(a_cause_that_keeps_coming_pauses_ever_longer_up_to_ten_minutes)
{
    const uint64_t expected[] = {0, 1, 5, 21, 85, 341, 941, 1541};
    struct rate_limit limit = {0};
    size_t count = 0;

    for (uint64_t second = 0; second < 2000; second++)
        if (rate_limit_allows(&limit, 7, START + second * NS_PER_SECOND))
            assert_int_equal(second, expected[count++ % COUNT_OF(expected)]);
    assert_int_equal(count, COUNT_OF(expected));
    /* After it has stayed away, the pause is a second again. */
    assert_true(rate_limit_allows(&limit, 7, START + 3000 * NS_PER_SECOND));
    assert_true(rate_limit_allows(&limit, 7, START + 3001 * NS_PER_SECOND));
    rate_limit_free(&limit);
}

TEST(new_causes_fire_in_a_burst_and_then_once_a_second)
{
    struct rate_limit limit = {0};
    size_t count = 0;

    for (uint64_t cause = 0; cause < 1000; cause++)
        count += rate_limit_allows(&limit, cause, START + cause * 10 * NS_PER_MS);
    assert_int_equal(count, RATE_LIMIT_BURST + 9);
    rate_limit_free(&limit);
}

RUN(cmocka_unit_test(a_cause_that_keeps_coming_pauses_ever_longer_up_to_ten_minutes),
    cmocka_unit_test(new_causes_fire_in_a_burst_and_then_once_a_second))
