// SPDX-License-Identifier: MIT
/*
 * Estimates of one item's shift, which fail under different kinds of noise. `machine` has the
 * machine's own ratio for each block, and `z` is the confidence in standard deviations.
 */
#pragma once

#include "tool/analysis/timing/shift.h"

#define MIN_BLOCKS 6     /* with fewer, an item's own scatter says nothing of the noise */
#define ALIKE 0.06       /* ratios that differ by less count as the same */
#define MOST_MACHINE 0.9 /* a busy machine explains a factor of up to 2.5 */
#define SLIGHT_NS 2e4    /* what takes less follows the caches, and not the speed of the machine */
#define SELDOM 0.1       /* a share of the blocks that is no accident */

/* The ratio of the two sides in one block. */
double ratio_in(const struct matched_item *item, size_t block);

/*
 * Sets the shift to the median of the blocks' ratios, less `machine`, and its bounds to those of a
 * sign test, but no nearer than the quartiles. A block weighs what its shapes usually take on
 * the faster side, so that long launches count for more, but interrupted ones do not.
 */
void estimate_by_time(struct matched_item *item, const double *machine, double z);

/* Each side's blocks, the shortest first. */
void sort_blocks(const struct matched_item *item, double sorted[SIDES][SHIFT_MAX_BLOCKS]);

/*
 * A machine may change between a few speeds from one launch to the next, as when a kernel gets one
 * core or two. Blocks of equal rank have then met the same speed more often than those of equal
 * time. The bounds come from ranks that lie as far apart as chance allows.
 */
void estimate_by_rank(struct matched_item *item, const double *machine, double z);

/* Whether one side has often taken what is usual on the other, so that the machine can do both. */
bool has_been_seen(const struct matched_item *item);

/*
 * A kernel often takes one of a few exact times, among any number of interruptions. If none of the
 * old ones recurs, but most do when they are scaled, then that is the shift. A greater step than
 * this is left to the other estimates, since it may be the one from two cores to one.
 */
void estimate_by_repeats(struct matched_item *item);

/*
 * Other work only ever adds to the time of host code, and may do so to most of its samples, as when
 * a thread that has slept must wait for a core. So this compares the shortest, less `machine`.
 */
void estimate_by_shortest(struct matched_item *item, double machine);

/*
 * If on each side several launches take the same shortest time, then those were not interrupted,
 * however many others were. Gives their ratio. False if there are no such, if the launches differ
 * in shape, or if the faster side has that many at the slower side's time too.
 */
bool ratio_of_fastest(const struct matched_item *item, double *ratio);

/* How widely its durations scatter on that side, unless the other side has the same pattern. */
double extra_scatter(const struct matched_item *item, enum side side);
