// SPDX-License-Identifier: MIT
#include "tool/analysis/timing/estimates.h"

#include <math.h>
#include <stdlib.h>

#define MIN_RANKED 16 /* blocks, to compare them by rank */
#define CEILING_Z 2.0 /* standard deviations, on one side and for one kernel */
#define SHARP 0.025   /* durations that differ by less repeat one another */

double ratio_in(const struct matched_item *item, size_t block)
{
    return log(item->typical_ns[SIDE_NEW][block] / item->typical_ns[SIDE_OLD][block]);
}

struct weighted {
    double value, weight;
};

static int by_value(const void *first, const void *second)
{
    const struct weighted *a = first, *b = second;

    return (a->value > b->value) - (a->value < b->value);
}

static double weighted_quantile(const struct weighted *sorted, size_t count, double fraction)
{
    double left = 0;
    size_t i = 0;

    for (size_t j = 0; j < count; j++)
        left += sorted[j].weight * fraction;
    while (i + 1 < count && (left -= sorted[i].weight) > 0)
        i++;
    return sorted[i].value;
}

void estimate_by_time(struct matched_item *item, const double *machine, double z)
{
    struct weighted ratios[SHIFT_MAX_BLOCKS];
    double weights[SIDES][SHIFT_MAX_BLOCKS], sum = 0, squares = 0;

    for (enum side side = 0; side < SIDES; side++)
        series_weights(&item->in_run[side][0]->times, item->blocks, weights[side]);
    for (size_t block = 0; block < item->blocks; block++) {
        double weight = fmax(fmin(weights[SIDE_OLD][block], weights[SIDE_NEW][block]), 1);

        ratios[block] = (struct weighted){
            .value = ratio_in(item, block) - (machine ? machine[block] : 0), .weight = weight};
        sum += weight;
        squares += weight * weight;
    }
    qsort(ratios, item->blocks, sizeof *ratios, by_value);

    double tail = fmax(fmin(0.25, 0.5 - z / 2 * sqrt(squares) / sum), 0);

    item->shift = weighted_quantile(ratios, item->blocks, 0.5);
    item->lowest = weighted_quantile(ratios, item->blocks, tail);
    item->highest = weighted_quantile(ratios, item->blocks, 1 - tail);
    item->ceiling =
        weighted_quantile(ratios, item->blocks, 0.5 + CEILING_Z / 2 * sqrt(squares) / sum);
}

void sort_blocks(const struct matched_item *item, double sorted[SIDES][SHIFT_MAX_BLOCKS])
{
    memcpy(sorted, item->typical_ns, sizeof item->typical_ns);
    for (enum side side = 0; side < SIDES; side++)
        quantile_of(sorted[side], item->blocks, 0);
}

/* How far the confidence interval stays from 0. */
static double clearance(double lowest, double highest)
{
    return fmax(lowest, -highest);
}

void estimate_by_rank(struct matched_item *item, const double *machine, double z)
{
    double sorted[SIDES][SHIFT_MAX_BLOCKS];
    double middle[SHIFT_MAX_BLOCKS], low[SHIFT_MAX_BLOCKS], high[SHIFT_MAX_BLOCKS];
    const double *old = sorted[SIDE_OLD], *new = sorted[SIDE_NEW];
    size_t reach = (size_t)ceil(z * sqrt((double)item->blocks / 8)), count = 0;

    if (item->blocks < MIN_RANKED)
        return;
    sort_blocks(item, sorted);
    for (size_t rank = reach; rank + reach < item->blocks; rank++, count++) {
        middle[count] = log(new[rank] / old[rank]) - machine[rank];
        low[count] = log(new[rank - reach] / old[rank + reach]) - machine[rank];
        high[count] = log(new[rank + reach] / old[rank - reach]) - machine[rank];
    }

    double lowest = quantile_of(low, count, 0.5), highest = quantile_of(high, count, 0.5);

    item->ceiling = fmin(item->ceiling, highest);
    if (clearance(lowest, highest) <= clearance(item->lowest, item->highest))
        return;
    item->shift = quantile_of(middle, count, 0.5);
    item->lowest = lowest;
    item->highest = highest;
}

bool has_been_seen(const struct matched_item *item)
{
    double sorted[SIDES][SHIFT_MAX_BLOCKS];
    size_t met[SIDES] = {0};

    sort_blocks(item, sorted);
    for (enum side side = 0; side < SIDES; side++)
        for (size_t block = 0; block < item->blocks; block++)
            met[side] += fabs(log(sorted[side][block] / sorted[!side][item->blocks / 2])) < ALIKE;
    return (double)max_u64(met[SIDE_OLD], met[SIDE_NEW]) > SELDOM * (double)item->blocks;
}

/* The share of both sides' durations that recur on the other, with the old ones times `factor`. */
static double recurrence(double sorted[SIDES][SHIFT_MAX_BLOCKS], size_t count, double factor)
{
    size_t met = 0;

    for (enum side side = 0; side < SIDES; side++) {
        for (size_t i = 0, j = 0; i < count; i++) {
            double wanted = side == SIDE_OLD ? sorted[side][i] * factor : sorted[side][i] / factor;

            while (j < count && sorted[!side][j] < wanted * (1 - SHARP))
                j++;
            met += j < count && sorted[!side][j] < wanted * (1 + SHARP);
        }
    }
    return (double)met / (double)(2 * count);
}

void estimate_by_repeats(struct matched_item *item)
{
    const double most_step = 0.5, enough = 0.55;
    double sorted[SIDES][SHIFT_MAX_BLOCKS], best = enough, shift = 0;
    size_t count = item->blocks, stride = count / 16 + 1;

    sort_blocks(item, sorted);
    if (count < MIN_BLOCKS || recurrence(sorted, count, 1) > SELDOM)
        return;
    for (size_t i = 0; i < count; i += stride) {
        for (size_t j = 0; j < count; j += stride) {
            double factor = sorted[SIDE_NEW][j] / sorted[SIDE_OLD][i];
            double share = fabs(log(factor)) < MOST_MACHINE ? recurrence(sorted, count, factor) : 0;

            shift = share > best ? log(factor) : shift;
            best = fmax(best, share);
        }
    }
    if (shift == 0 || fabs(shift) > most_step)
        return;
    item->is_sharp = true;
    if (fabs(item->shift - shift) > SHARP)
        item->shift = shift;
    item->lowest = item->shift - SHARP;
    item->ceiling = item->highest = item->shift + SHARP;
}

void estimate_by_shortest(struct matched_item *item, double machine)
{
    double sorted[SIDES][SHIFT_MAX_BLOCKS];
    const double *old = sorted[SIDE_OLD], *new = sorted[SIDE_NEW];
    size_t low = item->blocks / 10;

    sort_blocks(item, sorted);
    item->shift = log(new[low] / old[low]) - machine;
    item->lowest = log(new[0] / old[low]) - machine;
    item->highest = log(new[low] / old[0]) - machine;
    item->is_sharp = true;

    /* If the slower side's samples lie that far above its shortest, then that may be delayed too.
     */
    const double *slower = item->shift > 0 ? new : old, *faster = item->shift > 0 ? old : new;

    if (slower[low] - faster[low] < slower[item->blocks / 2] - slower[0]) {
        item->lowest = fmin(item->lowest, 0);
        item->highest = fmax(item->highest, 0);
    }
}

static size_t count_near(const struct duration_series *series, double ns)
{
    size_t count = 0;

    for (size_t i = 0; i < series->kept; i++)
        count +=
            series->samples[i].ns >= ns * (1 - SHARP) && series->samples[i].ns <= ns * (1 + SHARP);
    return count;
}

static bool recurs_in(const struct duration_series *series, double ns)
{
    return (double)count_near(series, ns) >= fmax(3, SELDOM * (double)series->kept);
}

bool ratio_of_fastest(const struct matched_item *item, double *ratio)
{
    double fastest[SIDES] = {INFINITY, INFINITY};

    for (enum side side = 0; side < SIDES; side++) {
        const struct duration_series *series = &item->in_run[side][0]->times;

        for (size_t i = 0; i < series->kept; i++) {
            if (series->samples[i].shape != series->samples->shape)
                return false;
            fastest[side] = fmin(fastest[side], fmax(series->samples[i].ns, 1));
        }
        if (!recurs_in(series, fastest[side]))
            return false;
    }
    *ratio = log(fastest[SIDE_NEW] / fastest[SIDE_OLD]);

    enum side faster = *ratio > 0 ? SIDE_OLD : SIDE_NEW;

    return fabs(*ratio) < ALIKE || !recurs_in(&item->in_run[faster][0]->times, fastest[!faster]);
}

double extra_scatter(const struct matched_item *item, enum side side)
{
    double sorted[SIDES][SHIFT_MAX_BLOCKS], ratios[SHIFT_MAX_BLOCKS];

    sort_blocks(item, sorted);
    for (size_t block = 0; block < item->blocks; block++)
        ratios[block] = ratio_in(item, block);

    double own = log(quantile_of(sorted[side], item->blocks, 0.8) /
                     quantile_of(sorted[side], item->blocks, 0.2));

    return fmin(own,
                quantile_of(ratios, item->blocks, 0.8) - quantile_of(ratios, item->blocks, 0.2));
}
