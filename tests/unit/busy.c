// SPDX-License-Identifier: MIT
#include "tool/analysis/export/busy.h"

#include "unit.h"

#define INTERVALS 200000 /* several times as many as are kept */
#define STEP 10
#define SCATTER 5000
#define LONGEST 20

TEST(overlapping_intervals_out_of_order_count_once)
{
    static bool is_covered[INTERVALS * STEP + SCATTER + LONGEST];
    struct busy busy = {0};
    uint64_t covered = 0;

    for (uint64_t i = 0; i < INTERVALS; i++) {
        uint64_t start = i * STEP + random_below(SCATTER), duration = random_below(LONGEST);

        busy_add(&busy, start, duration);
        for (uint64_t at = start; at < start + duration; at++) {
            covered += !is_covered[at];
            is_covered[at] = true;
        }
    }
    assert_int_equal(busy_finish(&busy), covered);
}

RUN(cmocka_unit_test(overlapping_intervals_out_of_order_count_once))
