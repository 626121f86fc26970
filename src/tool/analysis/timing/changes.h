// SPDX-License-Identifier: MIT
/* What became slower or faster between two sets of runs, and the verdict. */
#pragma once

#include "tool/analysis/timing/shift.h"

enum change_cause {
    CHANGE_KERNEL,   /* each launch */
    CHANGE_LAUNCHES, /* their number */
    CHANGE_TRANSFERS,
    CHANGE_BUILD,
    CHANGE_HOST,
    CHANGE_CAUSES,
};

/* Why a slowdown sets no exit status. */
enum change_excuse {
    EXCUSE_NONE,
    EXCUSE_OFFSET, /* other work of its kind has gone */
    EXCUSE_HIDDEN, /* the device was busy meanwhile */
};

struct time_change {
    const struct matched_item *item;
    enum change_cause cause;
    bool is_of_amount; /* it happens more or less often, or moves more or fewer bytes */
    double ns[SIDES];  /* estimates of its totals, with the noise and any other change left out */
    const struct profile_place *place; /* the line that changed most; or NULL */
    bool is_of_outliers;               /* a few of its occurrences take far longer */
    enum change_excuse excuse;
};

enum time_verdict {
    TIME_CLEAN,
    TIME_FOUND,
    TIME_UNKNOWN,
};

struct time_comparison {
    /* Set by the caller: */
    struct timed_side sides[SIDES];
    double threshold; /* 0.1 for 10% */

    struct matched_item *items;
    size_t item_count;
    struct time_change *changes; /* the greatest loss first, and the greatest gain last */
    size_t change_count;
    size_t slower;                      /* so many of them are losses, */
    size_t findings;                    /* and so many of those, which come first, have no excuse */
    const struct profile *usual[SIDES]; /* the run with the median wall time */
    struct common_shift common;
    const struct matched_item
        *suspect; /* a kernel or span that seems slower, within noise; or NULL */
    double suspect_shift;
    /* The kernel in whose noise the greatest loss past the threshold may lie hidden; or NULL. */
    const struct matched_item *blurred;
    enum time_verdict verdict;
    const struct profile *doubted; /* a run that may hide a slowdown, and why; or NULL */
    const char *doubt;
};

void changes_find(struct time_comparison *comparison);
void changes_free(struct time_comparison *comparison);
