// SPDX-License-Identifier: MIT
/*
 * Pairs the launches of two runs.
 *
 * The order of launches counts only within a lane: the launches of one thread in one in-order
 * queue. A launch is ready when the one before it in its lane has been paired, and it is paired
 * with any equal ready launch of the other run. When no two are equal, the second run's oldest
 * launch is paired with the ready launch that is most like it.
 */
#pragma once

#include "tool/analysis/diff/pair.h"

#define NO_LAUNCH UINT32_MAX

/* A launch's index in each run, or NO_LAUNCH. */
struct pairing {
    uint32_t launches[2];
};

/* The runs and the comparer must outlive it. */
struct matcher *matcher_new(struct compared_run runs[static 2],
                            const struct contents_comparer *comparer);

/*
 * Gives the pairs in the order of the second run, and then what only the first run has. Where one
 * run skipped or added some launches, the first of those is paired with the launch that the other
 * run has in its place, which then comes again. False at the end.
 */
bool matcher_next(struct matcher *matcher, struct pairing *pairing);

void matcher_free(struct matcher *matcher);
