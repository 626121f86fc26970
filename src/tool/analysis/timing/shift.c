// SPDX-License-Identifier: MIT
#include "tool/analysis/timing/shift.h"

#include "tool/analysis/timing/estimates.h"
#include "util/alloc.h"

#include <math.h>
#include <stdlib.h>

#define MAX_PEERS 32      /* the longest items of a kind */
#define PREEMPTED_NS 1e6  /* on a busy machine, most things that take this long are interrupted */
#define TIME_SLICE_NS 4e6 /* and all that take this long */

/* The least noise with one run a side. It falls with the square root of the number of runs. */
static const struct noise_floor {
    double in_company, alone, rare; /* `rare` is for one sample a side */
    double each_ns, rare_ns;
} floors[SPENDINGS] = {
    [SPENT_ON_KERNEL] =
        {.in_company = 0.04, .alone = 0.12, .rare = 0.8, .each_ns = 1e3, .rare_ns = 2e7},
    [SPENT_ON_TRANSFER] =
        {.in_company = 0.5, .alone = 0.7, .rare = 1.1, .each_ns = 5e3, .rare_ns = 2e7},
    [SPENT_ON_BUILD] =
        {.in_company = 0.5, .alone = 0.7, .rare = 1.1, .each_ns = 1e6, .rare_ns = 2e8},
    [SPENT_ON_HOST] =
        {.in_company = 0.4, .alone = 0.5, .rare = 0.9, .each_ns = 2e4, .rare_ns = 8e7},
    [SPENT_ON_SPAN] =
        {.in_company = 0.1, .alone = 0.2, .rare = 0.8, .each_ns = 2e3, .rare_ns = 2e7},
};

/* A GPU's profiler reads the device's own clock, which the host's other work does not disturb. */
static const struct noise_floor profiled_kernel_floor = {
    .in_company = 0.04, .alone = 0.06, .rare = 0.2, .each_ns = 1e3, .rare_ns = 2e4};

struct measuring {
    const struct timed_side *sides;
    double runs;        /* the harmonic mean of their numbers */
    double *scratch;    /* a number for each run of a side */
    double load[SIDES]; /* by what ratio interruptions have lengthened the recurring items */
    double z;    /* standard deviations, for a confidence that holds for all kernels at once */
    double host; /* the ratio of launch calls, which run none of the user's code */

    /* Of the kind that is being measured: */
    struct matched_item *peers[MAX_PEERS];
    double ranked[MAX_PEERS][SHIFT_MAX_BLOCKS]; /* their ratios, of blocks of equal rank */
    size_t peer_count;
    double common; /* their median ratio */
    bool is_machine, may_be_machine;
};

static size_t blocks_of(const struct measuring *measuring, const struct matched_item *item)
{
    size_t least = SIZE_MAX, most = 0;

    for (enum side side = 0; side < SIDES; side++) {
        for (size_t run = 0; run < measuring->sides[side].count; run++) {
            size_t kept = item->in_run[side][run] ? item->in_run[side][run]->times.kept : 0;

            least = min_u64(least, kept);
            most = max_u64(most, kept);
        }
    }
    /* Unless the samples pair up, a block needs several to stand for the mixture. */
    if (least != most && least > MIN_BLOCKS)
        least = max_u64(least / 4, MIN_BLOCKS);
    return min_u64(least, SHIFT_MAX_BLOCKS);
}

static void cut_into_blocks(const struct measuring *measuring, struct matched_item *item)
{
    item->blocks = blocks_of(measuring, item);
    for (enum side side = 0; item->blocks && side < SIDES; side++) {
        size_t runs = measuring->sides[side].count;
        double(*typical)[SHIFT_MAX_BLOCKS] = xzalloc(runs * sizeof *typical);

        for (size_t run = 0; run < runs; run++)
            series_blocks(&item->in_run[side][run]->times, item->blocks, typical[run]);
        for (size_t block = 0; block < item->blocks; block++) {
            for (size_t run = 0; run < runs; run++)
                measuring->scratch[run] = fmax(typical[run][block], 1);
            /* Of two, the lower, since a disturbance mostly adds time. */
            quantile_of(measuring->scratch, runs, 0);
            item->typical_ns[side][block] = measuring->scratch[(runs - 1) / 2];
        }
        free(typical);
    }
}

/* The median; or of two middle values, what they agree on. */
static double cautious_median(double *values, size_t count)
{
    if (!count)
        return 0;
    quantile_of(values, count, 0);

    double low = values[(count - 1) / 2], high = values[count / 2];

    return low > 0 ? low : high < 0 ? high : 0;
}

/* Whether the two recur over the same time, so that their blocks saw the same machine. */
static bool keep_company(const struct matched_item *first, const struct matched_item *second)
{
    const struct profile_item *a = first->in_run[SIDE_NEW][0], *b = second->in_run[SIDE_NEW][0];
    uint64_t start = max_u64(a->first_time, b->first_time),
             end = min_u64(a->last_time, b->last_time);

    return end > start &&
           end - start >
               (max_u64(a->last_time, b->last_time) - min_u64(a->first_time, b->first_time)) / 2;
}

/*
 * For each of `blocks` parts of the run, or ranks, the ratio of the peers that ran beside the item,
 * or of all if it is NULL. Returns their number.
 */
static size_t follow_machine(const struct measuring *measuring, const struct matched_item *item,
                             size_t blocks, bool by_rank, double *machine)
{
    size_t company[MAX_PEERS];
    double ratios[MAX_PEERS];
    size_t count = 0;

    for (size_t i = 0; i < measuring->peer_count; i++)
        if (!item || (measuring->peers[i] != item && keep_company(measuring->peers[i], item)))
            company[count++] = i;
    for (size_t block = 0; block < blocks; block++) {
        for (size_t i = 0; i < count; i++) {
            const struct matched_item *peer = measuring->peers[company[i]];
            size_t theirs = (2 * block + 1) * peer->blocks / (2 * blocks);

            ratios[i] = by_rank ? measuring->ranked[company[i]][theirs] : ratio_in(peer, theirs);
        }
        machine[block] = cautious_median(ratios, count);
    }
    return count;
}

/* The ratio of one run's typical duration to that of the side's median run. */
static double deviation_of_run(const struct matched_item *item, enum side side, size_t run)
{
    double typical[SHIFT_MAX_BLOCKS];

    series_blocks(&item->in_run[side][run]->times, item->blocks, typical);
    for (size_t block = 0; block < item->blocks; block++)
        typical[block] = log(fmax(typical[block], 1) / item->typical_ns[side][block]);
    return quantile_of(typical, item->blocks, 0.5);
}

/* How far the runs of one side differ: the two sides' ranges, each from its middle outwards. */
static double scatter_of_runs(const struct measuring *measuring, const struct matched_item *item,
                              const struct matched_item *reference)
{
    double sum = 0;

    for (enum side side = 0; side < SIDES; side++) {
        size_t runs = measuring->sides[side].count;

        for (size_t run = 0; runs > 1 && run < runs; run++)
            measuring->scratch[run] =
                fabs(deviation_of_run(item, side, run) -
                     (reference ? deviation_of_run(reference, side, run) : 0));
        /* Two runs have one difference, and of more, a quarter may be outliers. */
        sum += runs > 1 ? quantile_of(measuring->scratch, runs, runs == 2 ? 1 : 0.75) : 0;
    }
    return sum;
}

/* Decides whether what the peers have in common is the machine's doing, or may be. */
static void judge_common(struct measuring *measuring)
{
    double ratios[MAX_PEERS], machine[SHIFT_MAX_BLOCKS];
    size_t count = measuring->peer_count, unchanged = 0, reworked = 0, met = 0;

    for (size_t i = 0; i < count; i++) {
        ratios[i] = measuring->peers[i]->raw;
        unchanged += fabs(ratios[i]) < ALIKE;
        reworked += measuring->peers[i]->is_reworked;
    }

    double common = measuring->common = cautious_median(ratios, count);

    follow_machine(measuring, NULL, SHIFT_MAX_BLOCKS, false, machine);
    for (size_t block = 0; block < SHIFT_MAX_BLOCKS; block++)
        met += fabs(machine[block]) < ALIKE;
    for (size_t i = 0; i < count; i++)
        ratios[i] = scatter_of_runs(measuring, measuring->peers[i], NULL);

    bool is_uniform = count > 1 && 4 * unchanged < count;
    bool is_loaded = measuring->load[common > 0 ? SIDE_NEW : SIDE_OLD] -
                         measuring->load[common > 0 ? SIDE_OLD : SIDE_NEW] >
                     ALIKE;
    bool has_host_moved = measuring->host * common > 0 && fabs(measuring->host) > fabs(common) / 2;

    /* It is if the runs were alike for a while, or if one side's runs, or the host, vary as much.
     */
    measuring->is_machine =
        (double)met >= SELDOM * SHIFT_MAX_BLOCKS ||
        (is_uniform && (quantile_of(ratios, count, 0.5) > fabs(common) / 2 || has_host_moved));
    /* Without such a sign, other code or other arguments are the likelier cause of a real step. */
    measuring->may_be_machine = is_uniform && count > 2 && measuring->runs < 3 &&
                                2 * reworked <= count &&
                                fabs(common) < MOST_MACHINE * (is_loaded ? 2 : 1);
}

/* A larger launch or transfer takes longer on any machine. */
static bool has_other_size(const struct matched_item *item)
{
    double old = item->size[SIDE_OLD] / item->count[SIDE_OLD];
    double new = item->size[SIDE_NEW] / item->count[SIDE_NEW];

    return old > 0 && new > 0 && log(new / old) * item->raw > 0 && fabs(log(new / old)) > ALIKE;
}

/* The part of the item's ratio that a change in the host's own speed explains. */
static double host_excuse(const struct measuring *measuring, const struct matched_item *item)
{
    double most = fmin(fabs(measuring->host), MOST_MACHINE);

    return measuring->host * item->raw > 0 ? copysign(fmin(most, fabs(item->raw)), item->raw) : 0;
}

static void discount_machine(const struct measuring *measuring, struct matched_item *item)
{
    double machine[SHIFT_MAX_BLOCKS], common = measuring->common, raw_ceiling = item->ceiling;
    bool is_alike = common * item->raw > 0, is_resized = has_other_size(item);
    /* What is only possible may excuse a change, but may not make one of an item that has none. */
    bool discounts = measuring->is_machine || (measuring->may_be_machine && is_alike &&
                                               !is_resized && fabs(item->raw) > fabs(common) / 2);

    item->has_company =
        discounts && follow_machine(measuring, item, item->blocks, false, machine) > 1;
    if (!item->has_company) {
        double host = measuring->peer_count < 2 && !is_resized ? host_excuse(measuring, item) : 0;

        for (size_t block = 0; block < item->blocks; block++)
            machine[block] =
                host + (discounts && is_alike && measuring->peer_count > 1 ? common : 0);
    }
    estimate_by_time(item, machine, measuring->z);
    if (item->has_company && follow_machine(measuring, item, item->blocks, true, machine) > 2)
        estimate_by_rank(item, machine, measuring->z);
    if (fabs(item->raw) > 2 * ALIKE && !is_resized && has_been_seen(item)) {
        item->lowest = fmin(item->lowest, 0);
        item->highest = fmax(item->highest, 0);
    }
    if (measuring->is_machine && fabs(common) >= ALIKE)
        return;
    /* Unless the whole machine has changed, the peers may lessen a change, but make none. */
    item->ceiling = fmin(item->ceiling, raw_ceiling);
    if (item->shift * item->raw <= 0) {
        item->shift = item->lowest = item->highest = 0;
    } else if (fabs(item->shift) > fabs(item->raw) + ALIKE) {
        item->shift = item->raw;
        item->lowest = fmin(item->lowest, item->raw);
        item->highest = fmax(item->highest, item->raw);
    }
}

/* Three standard deviations of the other peers' shifts, from the third of them that is least. */
static double scatter_of_peers(const struct measuring *measuring, const struct matched_item *item)
{
    double shifts[MAX_PEERS];
    size_t count = 0;

    for (size_t i = 0; i < measuring->peer_count; i++) {
        const struct matched_item *peer = measuring->peers[i];

        if (peer != item)
            shifts[count++] =
                fmin(fabs(peer->shift), fmin(fabs(peer->raw), fabs(peer->raw - measuring->common)));
    }
    return count < 4 ? 0 : 3 * quantile_of(shifts, count, 1.0 / 3) / 0.43;
}

/* What it takes on its faster side. */
static double usual_ns(const struct matched_item *item)
{
    double ns[SIDES];

    for (enum side side = 0; side < SIDES; side++)
        series_blocks(&item->in_run[side][0]->times, 1, &ns[side]);
    return fmax(fmin(ns[SIDE_OLD], ns[SIDE_NEW]), 1);
}

static void judge_noise(const struct measuring *measuring, struct matched_item *item)
{
    bool is_profiled = item->any->kind == SPENT_ON_KERNEL &&
                       measuring->sides[SIDE_OLD].runs->is_from_profiler &&
                       measuring->sides[SIDE_NEW].runs->is_from_profiler;
    const struct noise_floor *floor =
        is_profiled ? &profiled_kernel_floor : &floors[item->any->kind];
    enum side slower = item->shift > 0 ? SIDE_NEW : SIDE_OLD;
    double samples = (double)item->blocks * measuring->runs, root = sqrt(measuring->runs);
    double each_ns = usual_ns(item), load = measuring->load[slower];
    bool is_rare = item->blocks < MIN_BLOCKS;
    double least = is_rare ? floor->rare / sqrt(samples)
                           : (item->has_company ? floor->in_company : floor->alone) / root;
    double least_ns = is_rare ? floor->rare_ns * exp(load) / samples : floor->each_ns / root;
    const struct matched_item *reference =
        item->has_company ? measuring->peers[measuring->peers[0] == item] : NULL;

    /* To start and to end a process varies most, since it waits for files and other threads. */
    if (item->any->kind == SPENT_ON_HOST &&
        !(item->any->activity.site && item->any->activity.from_site)) {
        least *= 1.5;
        least_ns *= 6;
    }
    least = fmax(least, scatter_of_peers(measuring, item));
    least = fmax(least, fmin(scatter_of_runs(measuring, item, NULL),
                             scatter_of_runs(measuring, item, reference)));
    if (each_ns >= (item->is_sharp ? TIME_SLICE_NS : PREEMPTED_NS))
        least += fmax(load - measuring->load[!slower], 0);
    /* Interruptions may lengthen every sample, but unevenly, so the scatter shows them too. */
    if (each_ns >= TIME_SLICE_NS)
        least += fmax(load - measuring->load[!slower], 0) + extra_scatter(item, slower) / root;
    least = fmax(least, log1p(least_ns / each_ns));
    item->noise =
        least + (slower == SIDE_NEW ? item->shift - item->lowest : item->highest - item->shift);
    item->is_significant = fabs(item->shift) > item->noise;
}

/*
 * A second look at a kernel whose work has changed, for a machine that interrupts most launches.
 * It trusts a few launches, so it is not taken for work that is known to be the same.
 */
static void judge_by_fastest(const struct measuring *measuring, struct matched_item *item)
{
    double ratio, of_peers[MAX_PEERS];
    size_t count = 0, others = 0;

    if (!item->is_reworked || item->is_significant || measuring->runs > 1 ||
        !ratio_of_fastest(item, &ratio))
        return;
    for (size_t i = 0; i < measuring->peer_count; i++) {
        others += measuring->peers[i] != item;
        count +=
            measuring->peers[i] != item && ratio_of_fastest(measuring->peers[i], &of_peers[count]);
    }

    const struct noise_floor *floor = &floors[SPENT_ON_KERNEL];
    double machine = cautious_median(of_peers, count);
    double shift = machine * ratio > 0 ? ratio - machine : ratio;
    double noise = fmax(floor->alone, log1p(floor->each_ns / usual_ns(item)));

    if (2 * count < others || shift * ratio <= 0 || fabs(shift) <= noise)
        return;
    item->shift = shift;
    item->noise = noise;
    item->is_significant = true;
}

static int longest_first(const void *first, const void *second)
{
    const struct matched_item *a = *(void *const *)first, *b = *(void *const *)second;
    double of_a = fmin(a->total_ns[SIDE_OLD], a->total_ns[SIDE_NEW]);
    double of_b = fmin(b->total_ns[SIDE_OLD], b->total_ns[SIDE_NEW]);

    return of_a != of_b ? (of_a < of_b ? 1 : -1) : strcmp(a->any->key, b->any->key);
}

static void measure_kind(struct measuring *measuring, struct matched_item *items, size_t count,
                         enum spending kind)
{
    struct matched_item **chosen = NULL;
    size_t found = 0;

    for (struct matched_item *item = items; item < items + count; item++)
        if (item->any->kind == kind && item->blocks)
            *APPEND(chosen, found) = item;
    if (found)
        qsort(chosen, found, sizeof(void *), longest_first);
    measuring->peer_count = 0;
    for (size_t i = 0; i < found && measuring->peer_count < MAX_PEERS; i++) {
        bool is_slight = measuring->peer_count && usual_ns(chosen[i]) < SLIGHT_NS &&
                         usual_ns(chosen[i]) < usual_ns(measuring->peers[0]) / 10;

        if (chosen[i]->blocks >= MIN_BLOCKS && !has_other_size(chosen[i]) && !is_slight)
            measuring->peers[measuring->peer_count++] = chosen[i];
    }
    for (size_t i = 0; i < measuring->peer_count; i++) {
        double sorted[SIDES][SHIFT_MAX_BLOCKS];

        sort_blocks(measuring->peers[i], sorted);
        for (size_t rank = 0; rank < measuring->peers[i]->blocks; rank++)
            measuring->ranked[i][rank] = log(sorted[SIDE_NEW][rank] / sorted[SIDE_OLD][rank]);
    }
    judge_common(measuring);
    for (size_t i = 0; i < found; i++) {
        if (kind == SPENT_ON_HOST && chosen[i]->blocks >= MIN_BLOCKS)
            estimate_by_shortest(chosen[i], host_excuse(measuring, chosen[i]));
        else
            discount_machine(measuring, chosen[i]);
        if (kind == SPENT_ON_KERNEL && fabs(measuring->common) < ALIKE && measuring->peer_count > 2)
            estimate_by_repeats(chosen[i]);
    }
    for (size_t i = 0; i < found; i++)
        judge_noise(measuring, chosen[i]);
    for (size_t i = 0; i < found; i++)
        judge_by_fastest(measuring, chosen[i]);
    free(chosen);
}

static double load_of(const struct measuring *measuring, enum side side)
{
    const struct timed_side *runs = &measuring->sides[side];

    for (size_t run = 0; run < runs->count; run++) {
        double measured = 1, typical = 1, each;

        for (size_t i = 0; i < runs->runs[run].item_count; i++) {
            const struct profile_item *item = runs->runs[run].items[i];

            if (item->kind != SPENT_ON_KERNEL || item->times.kept < MIN_BLOCKS)
                continue;
            series_blocks(&item->times, 1, &each);
            if (each >= TIME_SLICE_NS)
                continue;
            measured += (double)item->times.total_ns;
            typical += each * (double)item->times.count;
        }
        measuring->scratch[run] = fmin(fmax(log(measured / typical), 0), MOST_MACHINE);
    }
    return quantile_of(measuring->scratch, runs->count, 0.5);
}

struct common_shift shifts_measure(struct matched_item *items, size_t count,
                                   const struct timed_side sides[static SIDES])
{
    size_t old = sides[SIDE_OLD].count, new = sides[SIDE_NEW].count;
    struct measuring measuring = {.sides = sides,
                                  .runs = 2 * (double)(old * new) / (double)(old + new),
                                  .scratch = xzalloc(max_u64(old, new) * sizeof(double))};
    double most_calls = 0, kernels = 1;

    for (size_t i = 0; i < count; i++)
        kernels += items[i].any->kind == SPENT_ON_KERNEL;
    measuring.z = sqrt(2 * log(15 * kernels));

    for (struct matched_item *item = items; item < items + count; item++) {
        cut_into_blocks(&measuring, item);
        if (!item->blocks)
            continue;
        estimate_by_time(item, NULL, measuring.z);
        item->raw = item->shift;
        if (item->any->kind == SPENT_ON_CALL && item->blocks >= MIN_BLOCKS &&
            item->count[SIDE_NEW] > most_calls) {
            most_calls = item->count[SIDE_NEW];
            measuring.host = item->lowest > 0 ? item->lowest : fmin(item->highest, 0);
        }
    }
    for (enum side side = 0; side < SIDES; side++)
        measuring.load[side] = load_of(&measuring, side);
    measure_kind(&measuring, items, count, SPENT_ON_TRANSFER);
    measure_kind(&measuring, items, count, SPENT_ON_BUILD);
    measure_kind(&measuring, items, count, SPENT_ON_HOST);

    /* A range around launches only repeats what they show. */
    enum spending work = kernels > 1 ? SPENT_ON_KERNEL : SPENT_ON_SPAN;

    measure_kind(&measuring, items, count, work);
    free(measuring.scratch);
    return (struct common_shift){.kind = work,
                                 .ratio = measuring.common,
                                 .is_discounted =
                                     measuring.peer_count > 1 &&
                                     (measuring.is_machine || measuring.may_be_machine)};
}
