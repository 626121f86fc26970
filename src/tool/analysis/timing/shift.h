// SPDX-License-Identifier: MIT
/*
 * Whether an item takes longer each time in the new runs than in the old ones, and whether that is
 * more than noise. docs/profiling.md has the method. Ratios are natural logarithms, new over old.
 */
#pragma once

#include "tool/analysis/timing/profile.h"

#define SHIFT_MAX_BLOCKS 64
#define MAX_RUNS_A_SIDE 100

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDES,
};

struct timed_side {
    struct profile *runs;
    size_t count;
};

/* One item in all the runs. */
struct matched_item {
    const struct profile_item *any;
    const struct profile_item **in_run[SIDES]; /* NULL for a run that lacks it */
    /* Medians over a side's runs: */
    double count[SIDES], size[SIDES], total_ns[SIDES];
    bool is_reworked; /* a kernel whose code, options or scalar arguments differ, or are unknown */
    const char *former_name; /* of a kernel that was renamed; else NULL */

    /* Set by shifts_measure(): */
    size_t blocks; /* 0 unless each run has timed it */
    double typical_ns[SIDES][SHIFT_MAX_BLOCKS];
    double raw;          /* the ratio of its durations */
    double shift;        /* what is left of that, without what the machine explains */
    double noise;        /* a smaller shift says nothing */
    bool is_significant; /* past the noise */

    double lowest, highest; /* the bounds of the shift's confidence interval */
    double ceiling;         /* the measured scatter rules out a greater shift */
    bool is_sharp;          /* the shift is from samples that were not interrupted */
    bool has_company;       /* its peers ran at the same time */
};

/* What a whole kind of item has in common. */
struct common_shift {
    enum spending kind;
    double ratio;
    bool is_discounted; /* it was put down to the machine */
};

/* Takes the items of all kinds. Returns what the kernels, or without any the spans, have in common.
 */
struct common_shift shifts_measure(struct matched_item *items, size_t count,
                                   const struct timed_side sides[static SIDES]);
