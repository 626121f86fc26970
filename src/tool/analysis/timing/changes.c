// SPDX-License-Identifier: MIT
#include "tool/analysis/timing/changes.h"

#include "tool/analysis/timing/estimates.h"
#include "tool/analysis/timing/matching.h"
#include "util/alloc.h"

#include <math.h>
#include <stdlib.h>

/* A change matters if it is this part of the busy time, or on the host, of the wall time. */
#define LEAST_OF_BUSY 0.002
#define LEAST_OF_WALL 0.01
#define LEAST_IN_DOUBT 0.02 /* of the busy time, for a loss that the noise may hide */
#define LONG_KERNEL_NS 1e6  /* a busy machine interrupts so many that the others say little */
#define LEAST_RARE_NS 2e7   /* of a loss in too few launches to measure their scatter */
#define LEAST_NS 2e4
#define LEAST_OUTLIERS_NS 1.5e8
#define MOST_OVERHEAD_NS 5e5

static double weight_of(const struct time_change *change, const struct profile_place *place)
{
    const struct matched_item *match = change->item;
    bool by_count = change->is_of_amount && match->count[SIDE_OLD] != match->count[SIDE_NEW];

    return (double)(by_count ? place->count : place->ns);
}

/*
 * The line that has gained most, on the side that has more. A line that was inserted takes the
 * identity of one behind it, so lines whose counts are equal are paired before that is trusted.
 */
static const struct profile_place *place_of(const struct time_comparison *comparison,
                                            const struct time_change *change)
{
    enum side more = change->ns[SIDE_NEW] > change->ns[SIDE_OLD] ? SIDE_NEW : SIDE_OLD;
    const struct profile_item *item = first_in(comparison, change->item, more);
    const struct profile_item *other = first_in(comparison, change->item, !more);
    const struct profile_item *present = first_in(comparison, change->item, SIDE_NEW);
    const struct profile_place *best = NULL, *best_twin = NULL;
    bool is_taken[PROFILE_MAX_PLACES] = {0};
    double most = -INFINITY;

    for (size_t i = 0; item && i < item->place_count; i++) {
        const struct profile_place *place = &item->places[i], *twin = NULL;

        for (size_t j = 0; other && j < other->place_count && !twin; j++) {
            if (other->place_count == item->place_count
                    ? strcmp(other->places[j].identity, place->identity) == 0
                    : !is_taken[j] && other->places[j].count == place->count) {
                twin = &other->places[j];
                is_taken[j] = true;
            }
        }

        double gain = weight_of(change, place) - (twin ? weight_of(change, twin) : 0);

        if (gain > most) {
            most = gain;
            best = place;
            best_twin = twin;
        }
    }
    /* The user has the new version at hand. */
    return more == SIDE_OLD && present && best_twin ? best_twin : best;
}

static bool is_on_device(const struct matched_item *match)
{
    return match->any->kind == SPENT_ON_KERNEL || match->any->kind == SPENT_ON_TRANSFER;
}

static bool matters(const struct time_comparison *comparison, const struct matched_item *match,
                    double delta_ns)
{
    const struct time_totals *old = &comparison->usual[SIDE_OLD]->totals;
    const struct time_totals *new = &comparison->usual[SIDE_NEW]->totals;
    double busy_ns = (double)min_u64(old->busy_ns, new->busy_ns);
    double wall_ns = (double)min_u64(old->wall_ns, new->wall_ns);
    double least = match->any->kind == SPENT_ON_KERNEL && busy_ns > 0     ? LEAST_OF_BUSY * busy_ns
                   : match->any->kind == SPENT_ON_TRANSFER && busy_ns > 0 ? LEAST_OF_WALL * busy_ns
                   : match->any->kind == SPENT_ON_SPAN                    ? LEAST_OF_BUSY * wall_ns
                                                                          : LEAST_OF_WALL * wall_ns;

    return fabs(delta_ns) >= fmax(least, LEAST_NS);
}

static bool is_past(const struct time_comparison *comparison, double old, double new)
{
    return fmax(old, new) > fmin(old, new) * (1 + comparison->threshold);
}

static void add_change(struct time_comparison *comparison, const struct matched_item *match,
                       bool is_of_amount, double old_ns, double new_ns)
{
    static const enum change_cause causes[SPENDINGS] = {
        [SPENT_ON_KERNEL] = CHANGE_KERNEL, [SPENT_ON_TRANSFER] = CHANGE_TRANSFERS,
        [SPENT_ON_BUILD] = CHANGE_BUILD,   [SPENT_ON_WAIT] = CHANGE_HOST,
        [SPENT_ON_HOST] = CHANGE_HOST,     [SPENT_ON_SPAN] = CHANGE_HOST};

    if (!is_past(comparison, old_ns, new_ns) || !matters(comparison, match, new_ns - old_ns))
        return;

    struct time_change *change = APPEND(comparison->changes, comparison->change_count);

    *change = (struct time_change){.item = match,
                                   .cause = causes[match->any->kind],
                                   .is_of_amount = is_of_amount,
                                   .ns = {old_ns, new_ns}};
    if (change->cause == CHANGE_KERNEL && is_of_amount)
        change->cause = CHANGE_LAUNCHES;
    change->place = place_of(comparison, change);
}

/* Whether the figure differs by the threshold, and each run of one side has more than the rest. */
static bool differs(const struct time_comparison *comparison, const struct matched_item *match,
                    enum item_figure figure)
{
    const double *usual = figure == FIGURE_COUNT ? match->count : match->size;
    enum side more = usual[SIDE_NEW] > usual[SIDE_OLD] ? SIDE_NEW : SIDE_OLD;

    return is_past(comparison, usual[SIDE_OLD], usual[SIDE_NEW]) &&
           figure_over_runs(comparison, match, more, figure, 0) >
               figure_over_runs(comparison, match, !more, figure, 1);
}

static double count_of_kind(const struct profile *profile, enum spending kind)
{
    double count = 0;

    for (size_t i = 0; i < profile->item_count; i++)
        count += profile->items[i]->kind == kind ? (double)profile->items[i]->count : 0;
    return count;
}

/* How long each call of that kind leaves the device idle, without a compilation at first use. */
static double overhead_ns(const struct profile *profile, enum spending kind)
{
    const uint64_t *idle = profile->idle_by_cause;
    uint64_t ns = kind == SPENT_ON_KERNEL     ? idle[IDLE_LAUNCH]
                  : kind == SPENT_ON_TRANSFER ? idle[IDLE_TRANSFER]
                  : kind == SPENT_ON_WAIT     ? idle[IDLE_WAIT] + idle[IDLE_QUEUED]
                                              : 0;

    return fmin((double)ns / fmax(count_of_kind(profile, kind), 1), MOST_OVERHEAD_NS);
}

/* The item's total on that side without its outliers. A wait's is that of the work it waits for. */
static double typical_total(const struct time_comparison *comparison,
                            const struct matched_item *match, enum side side)
{
    size_t runs = comparison->sides[side].count;
    double *totals = xzalloc(runs * sizeof *totals);

    for (size_t run = 0; match->any->kind != SPENT_ON_WAIT && run < runs; run++) {
        const struct profile_item *item = match->in_run[side][run];

        if (!item || !item->times.kept)
            continue;
        series_blocks(&item->times, 1, &totals[run]);
        totals[run] *= (double)item->count;
    }

    double total = quantile_of(totals, runs, 0.5);

    free(totals);
    return total;
}

/* Host code that has no counterpart runs once or a few times, so any stall can be all of it. */
static bool is_sure_host_code(const struct matched_item *match, enum side side, double total_ns)
{
    const double least_ns = 8e7, least_each_ns = 2e4;
    const struct activity *activity = &match->any->activity;

    return match->count[side] < 6
               ? total_ns > least_ns * (activity->site && activity->from_site ? 1 : 6)
               : total_ns > least_each_ns * match->count[side];
}

/* Whether the waits that one side has more of are only those for the commands that it has more of.
 */
static bool follows_commands(const struct time_comparison *comparison,
                             const struct matched_item *waits, enum side more)
{
    double commands[SIDES];

    for (enum side side = 0; side < SIDES; side++)
        commands[side] = count_of_kind(comparison->usual[side], SPENT_ON_KERNEL) +
                         count_of_kind(comparison->usual[side], SPENT_ON_TRANSFER);
    return waits->count[more] - waits->count[!more] <= commands[more] - commands[!more];
}

static void judge_amount(struct time_comparison *comparison, const struct matched_item *match,
                         const double overheads[static SIDES])
{
    enum side more = match->count[SIDE_NEW] > match->count[SIDE_OLD] ? SIDE_NEW : SIDE_OLD;
    enum spending kind = match->any->kind;
    double ns[SIDES];

    for (enum side side = 0; side < SIDES; side++)
        ns[side] = typical_total(comparison, match, side) + overheads[more] * match->count[side];
    /* The code in a loop runs more often because the loop does, which its commands show. */
    if (kind == SPENT_ON_HOST &&
        (match->count[!more] > 0 || !is_sure_host_code(match, more, ns[more])))
        return;
    if (kind == SPENT_ON_WAIT && follows_commands(comparison, match, more))
        return;
    /* More of them may each do less. What each takes longer is a change of its own. */
    if (match->count[!more] > 0 && (kind == SPENT_ON_KERNEL || !match->is_significant) &&
        kind != SPENT_ON_TRANSFER) {
        double by_count = ns[!more] * match->count[more] / match->count[!more];
        bool does_less = match->is_significant && (match->shift > 0) != (more == SIDE_NEW);

        ns[more] = does_less ? fmin(ns[more], by_count) : by_count;
    }
    if (ns[more] > ns[!more])
        add_change(comparison, match, true, ns[SIDE_OLD], ns[SIDE_NEW]);
}

static void judge_shift(struct time_comparison *comparison, const struct matched_item *match)
{
    double factor = exp(match->shift), count = match->count[SIDE_NEW];
    double each[SIDES];

    for (enum side side = 0; side < SIDES; side++)
        each[side] = match->total_ns[side] / match->count[side];

    /* Of the two runs, the one that was disturbed less gives the scale. */
    double old_ns = count * fmin(each[SIDE_OLD], each[SIDE_NEW] / factor);
    double by_count = log(match->count[SIDE_NEW] / match->count[SIDE_OLD]);

    /* Half as many that take twice as long are no change. */
    if (by_count * match->shift >= 0 || (fabs(match->shift) > fabs(by_count) &&
                                         is_past(comparison, 1, exp(match->shift + by_count))))
        add_change(comparison, match, false, old_ns, old_ns * factor);
}

/* The time that the item's outliers take: the least or the most of a side's runs. */
static double outliers_ns(const struct time_comparison *comparison,
                          const struct matched_item *match, enum side side, double fraction)
{
    size_t runs = comparison->sides[side].count;
    double excess[MAX_RUNS_A_SIDE] = {0}, each;

    for (size_t run = 0; run < runs; run++) {
        const struct profile_item *item = match->in_run[side][run];

        if (!item || !item->times.kept)
            continue;
        series_blocks(&item->times, 1, &each);
        excess[run] = fmax((double)item->times.total_ns - each * (double)item->times.count, 0);
    }
    return quantile_of(excess, runs, fraction);
}

/*
 * Medians ignore what happens once in a while, such as saving a checkpoint. A busy machine makes
 * outliers too, but all over the program, so the item must have most of its side's.
 */
static void judge_outliers(struct time_comparison *comparison, enum side side)
{
    const struct matched_item *worst = NULL;
    double most = 0, all = 0;

    for (size_t i = 0; i < comparison->item_count; i++) {
        const struct matched_item *match = &comparison->items[i];
        enum spending kind = match->any->kind;
        double ns = kind == SPENT_ON_WAIT || kind == SPENT_ON_SPAN || kind == SPENT_ON_BUILD
                        ? 0
                        : outliers_ns(comparison, match, side, 0);

        all += ns;
        worst = ns > most ? match : worst;
        most = fmax(most, ns);
    }
    if (!worst || worst->any->kind == SPENT_ON_CALL ||
        (worst->is_significant && (worst->shift > 0) == (side == SIDE_NEW)) || !worst->blocks ||
        worst->count[SIDE_OLD] != worst->count[SIDE_NEW])
        return;

    double gain = most - outliers_ns(comparison, worst, !side, 1), ns[SIDES];
    size_t count = comparison->change_count;

    if (gain < LEAST_OUTLIERS_NS / (double)comparison->sides[side].count ||
        gain < 2 * (all - gain) ||
        gain < typical_total(comparison, worst, side) * (worst->any->kind == SPENT_ON_HOST ? 1 : 4))
        return;
    ns[!side] = worst->total_ns[!side];
    ns[side] = ns[!side] + gain;
    add_change(comparison, worst, false, ns[SIDE_OLD], ns[SIDE_NEW]);
    if (comparison->change_count > count)
        comparison->changes[count].is_of_outliers = true;
}

/* Each build is of other code, so the few that take far longer are no outliers. */
static void judge_build_total(struct time_comparison *comparison, const struct matched_item *match)
{
    enum side more = match->total_ns[SIDE_NEW] > match->total_ns[SIDE_OLD] ? SIDE_NEW : SIDE_OLD;
    double least = figure_over_runs(comparison, match, more, FIGURE_TOTAL, 0);
    size_t count = comparison->change_count;

    if (least > 5 * match->total_ns[!more] && least > match->total_ns[!more] + NS_PER_SECOND)
        add_change(comparison, match, false, match->total_ns[SIDE_OLD], match->total_ns[SIDE_NEW]);
    if (comparison->change_count > count)
        comparison->changes[count].is_of_outliers = true;
}

static void judge_items(struct time_comparison *comparison)
{
    bool has_counts = !comparison->doubted || comparison->doubt != comparison->doubted->lacks;
    double overheads[SPENDINGS][SIDES], launches = 0;

    for (enum side side = 0; side < SIDES; side++) {
        launches += (double)comparison->usual[side]->launches;
        for (enum spending kind = 0; kind < SPENDINGS; kind++)
            overheads[kind][side] = overhead_ns(comparison->usual[side], kind);
    }
    for (size_t i = 0; i < comparison->item_count; i++) {
        const struct matched_item *match = &comparison->items[i];
        enum spending kind = match->any->kind;
        bool is_recounted = has_counts && differs(comparison, match, FIGURE_COUNT);

        /* A range around launches only repeats what they show. */
        if (kind == SPENT_ON_CALL || (kind == SPENT_ON_SPAN && launches > 0))
            continue;
        if (is_recounted)
            judge_amount(comparison, match, overheads[kind]);
        if (is_recounted && (kind == SPENT_ON_TRANSFER || kind == SPENT_ON_BUILD))
            continue;
        if (match->is_significant)
            judge_shift(comparison, match);
        else if (kind == SPENT_ON_BUILD && match->blocks > 1)
            judge_build_total(comparison, match);
        else if (kind == SPENT_ON_TRANSFER && has_counts &&
                 differs(comparison, match, FIGURE_SIZE) &&
                 (match->size[SIDE_NEW] > match->size[SIDE_OLD]) == (match->raw > 0))
            add_change(comparison, match, true, typical_total(comparison, match, SIDE_OLD),
                       typical_total(comparison, match, SIDE_NEW));
    }
}

static double loss_of(const struct time_change *change)
{
    return change->ns[SIDE_NEW] - change->ns[SIDE_OLD];
}

/* Work may move: to a kernel of another name, to another direction, or to another line. */
static bool may_have_moved(const struct time_change *change)
{
    return change->is_of_amount || change->item->any->kind == SPENT_ON_HOST;
}

static void find_excuses(struct time_comparison *comparison)
{
    struct time_change *end = comparison->changes + comparison->change_count;
    const struct profile *new = comparison->usual[SIDE_NEW];
    double sums[SPENDINGS][SIDES] = {0};

    for (const struct time_change *change = comparison->changes; change < end; change++)
        for (enum side side = 0; may_have_moved(change) && side < SIDES; side++)
            sums[change->item->any->kind][side] += change->ns[side];
    for (struct time_change *change = comparison->changes; change < end; change++) {
        enum spending kind = change->item->any->kind;
        const double *sum = sums[kind];
        /* Other code may run at another speed, and no launch can be paired to measure that. */
        bool has_gain = false;

        for (const struct time_change *other = comparison->changes; other < end && !has_gain;
             other++)
            has_gain = other->item->any->kind == kind && may_have_moved(other) &&
                       loss_of(other) < 0 && -loss_of(other) > loss_of(change) / 4;
        if (loss_of(change) < 0)
            continue;
        if (may_have_moved(change) &&
            sum[SIDE_NEW] <= sum[SIDE_OLD] * (1 + comparison->threshold + (has_gain ? 0.25 : 0)))
            change->excuse = EXCUSE_OFFSET;
        else if (!is_on_device(change->item) && kind != SPENT_ON_SPAN &&
                 (double)(new->totals.idle_ns + new->totals.unknown_ns) < loss_of(change) / 2)
            change->excuse = EXCUSE_HIDDEN;
    }
}

static int worst_first(const void *first, const void *second)
{
    const struct time_change *a = first, *b = second;

    if (loss_of(a) > 0 && loss_of(b) > 0 && !a->excuse != !b->excuse)
        return a->excuse ? 1 : -1;
    if (loss_of(a) != loss_of(b))
        return loss_of(a) < loss_of(b) ? 1 : -1;
    return strcmp(a->item->any->key, b->item->any->key);
}

static const struct profile *usual_run(const struct timed_side *side)
{
    for (const struct profile *run = side->runs;; run++) {
        size_t before = 0;

        for (const struct profile *other = side->runs; other < side->runs + side->count; other++)
            before += other->totals.wall_ns < run->totals.wall_ns ||
                      (other->totals.wall_ns == run->totals.wall_ns && other < run);
        if (before == (side->count - 1) / 2)
            return run;
    }
}

/* A run whose counts cannot be trusted comes before one with any other trouble. */
static void find_doubt(struct time_comparison *comparison)
{
    for (enum side side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < comparison->sides[side].count; i++) {
            const struct profile *run = &comparison->sides[side].runs[i];

            if (run->lacks || (run->trouble && !comparison->doubted)) {
                comparison->doubted = run;
                comparison->doubt = run->lacks ? run->lacks : run->trouble;
            }
        }
    }
}

/* Finds what seems to have lost most, though noise may be all of it; a reworked kernel first. */
static void find_suspect(struct time_comparison *comparison)
{
    double least = log1p(comparison->threshold), most_ns = 0;
    const struct time_totals *new = &comparison->usual[SIDE_NEW]->totals;
    enum spending kind = comparison->common.kind;
    double whole_ns = (double)(kind == SPENT_ON_KERNEL ? new->busy_ns : new->wall_ns);

    for (size_t i = 0; i < comparison->item_count; i++) {
        const struct matched_item *item = &comparison->items[i], *best = comparison->suspect;
        double fastest;

        if (item->any->kind != kind || !item->blocks || item->is_significant ||
            (ratio_of_fastest(item, &fastest) && fastest <= least))
            continue;

        /* What was put down to the machine may as well come from the other work. */
        bool is_raw = item->is_reworked && (!item->has_company || comparison->common.ratio > least);
        double shift = is_raw ? fmax(item->raw, item->shift) : item->shift;
        double loss_ns = item->total_ns[SIDE_NEW] * -expm1(-shift);

        if (shift <= least || loss_ns < fmax(LEAST_IN_DOUBT * whole_ns, LEAST_NS) ||
            (best &&
             (best->is_reworked == item->is_reworked ? loss_ns <= most_ns : best->is_reworked)))
            continue;
        comparison->suspect = item;
        comparison->suspect_shift = shift;
        most_ns = loss_ns;
    }
}

/*
 * A loss within the noise is taken for noise if the work is known to be the same. Many kernels
 * share one source, so a gain in any of them also accounts for a change to it.
 */
static bool is_unsettled(const struct time_comparison *comparison)
{
    const struct common_shift *common = &comparison->common;

    for (size_t i = comparison->slower; i < comparison->change_count; i++)
        if (comparison->changes[i].item->any->kind == common->kind)
            return false;
    return common->kind == SPENT_ON_SPAN
               ? common->is_discounted && common->ratio > log1p(comparison->threshold)
               : comparison->suspect && comparison->suspect->is_reworked;
}

/* What the kernel may have lost, as far as its noise allows, if that leaves the verdict open. */
static double possible_loss_ns(const struct time_comparison *comparison,
                               const struct matched_item *item)
{
    double least = log1p(comparison->threshold), fastest;
    bool is_rare = item->blocks < MIN_BLOCKS;
    double most = is_rare ? item->shift : item->ceiling;

    if (item->any->kind != SPENT_ON_KERNEL || !item->blocks || item->is_significant ||
        most <= least || (ratio_of_fastest(item, &fastest) && fastest <= least))
        return 0;

    /* Under the threshold, and with little scatter, it is a small change that was well measured. */
    if (item->shift <= least && most - item->shift <= least / 2)
        return 0;

    double each_ns = fmin(item->total_ns[SIDE_OLD] / item->count[SIDE_OLD],
                          item->total_ns[SIDE_NEW] / item->count[SIDE_NEW]);
    double loss_ns = each_ns * item->count[SIDE_NEW] * expm1(most);
    double busy_ns = (double)comparison->usual[SIDE_NEW]->totals.busy_ns;
    bool is_great = is_rare ? loss_ns >= fmax(LEAST_RARE_NS, LEAST_IN_DOUBT * busy_ns)
                            : each_ns >= LONG_KERNEL_NS ||
                                  (each_ns >= SLIGHT_NS && loss_ns >= LEAST_IN_DOUBT * busy_ns);

    return is_great && matters(comparison, item, loss_ns) ? loss_ns : 0;
}

static void find_blurred(struct time_comparison *comparison)
{
    double most_ns = 0;

    for (size_t i = 0; i < comparison->item_count; i++) {
        double loss_ns = possible_loss_ns(comparison, &comparison->items[i]);

        comparison->blurred = loss_ns > most_ns ? &comparison->items[i] : comparison->blurred;
        most_ns = fmax(most_ns, loss_ns);
    }
}

void changes_find(struct time_comparison *comparison)
{
    for (enum side side = 0; side < SIDES; side++)
        comparison->usual[side] = usual_run(&comparison->sides[side]);
    find_doubt(comparison);
    match_items(comparison);
    comparison->common =
        shifts_measure(comparison->items, comparison->item_count, comparison->sides);
    judge_items(comparison);
    for (enum side side = 0; side < SIDES; side++)
        judge_outliers(comparison, side);
    find_excuses(comparison);
    if (comparison->change_count)
        qsort(comparison->changes, comparison->change_count, sizeof *comparison->changes,
              worst_first);
    for (size_t i = 0; i < comparison->change_count && loss_of(&comparison->changes[i]) > 0; i++) {
        comparison->slower++;
        comparison->findings += !comparison->changes[i].excuse;
    }
    find_suspect(comparison);
    find_blurred(comparison);
    comparison->verdict = comparison->findings ? TIME_FOUND
                          : comparison->doubted || comparison->blurred || is_unsettled(comparison)
                              ? TIME_UNKNOWN
                              : TIME_CLEAN;
}

void changes_free(struct time_comparison *comparison)
{
    for (size_t i = 0; i < comparison->item_count; i++)
        for (enum side side = 0; side < SIDES; side++)
            free(comparison->items[i].in_run[side]);
    free(comparison->items);
    free(comparison->changes);
}
