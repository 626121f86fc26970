// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/job.h"

#include "tracedat/container.h"
#include "util/alloc.h"

#include <stdlib.h>

#define SLOWER_BY_A 5 /* a fifth */
#define LATER_BY_NS (5 * NS_PER_MS)
#define LATER_THAN_SPREAD 3 /* times that of the other ranks */

static void add_kernel(struct job *job, const struct kernel_statistics *from)
{
    uint64_t key = hash_string(HASH_START, from->name), ns = from->device_ns.total;
    struct job_kernel *kernel = map_get(&job->kernels, key);

    if (!kernel) {
        map_set(&job->kernels, key, kernel = xzalloc(sizeof *kernel));
        kernel->name = xstrdup(from->name);
    }
    if (!kernel->totals.count || ns < kernel->least)
        kernel->least = ns;
    if (!kernel->totals.count || ns > kernel->most) {
        kernel->most = ns;
        kernel->slowest = job->rank_count;
    }
    kernel->launches += from->launches;
    kernel->device_ns += ns;
    kernel->failed += from->failed;
    kernel->unfinished += from->launches - min_u64(from->finished, from->launches);
    distribution_add(&kernel->totals, ns);
}

void job_add(struct job *job, const char *path, const struct metadata *metadata,
             const struct catalog *catalog, const struct statistics *statistics)
{
    const char *host = metadata_text(metadata, META_HOST);
    struct job_rank rank = {.path = xstrdup(path),
                            .host = xstrdup(host ? host : ""),
                            .rank = metadata_has(metadata, META_RANK)
                                        ? (int64_t)metadata_number(metadata, META_RANK)
                                        : -1,
                            .lost = catalog->lost};

    map_for_each (slot, &statistics->kernels) {
        const struct kernel_statistics *kernel = slot->value;

        add_kernel(job, kernel);
        rank.launches += kernel->launches;
        rank.device_ns += kernel->device_ns.total;
    }
    if (rank.launches && metadata_has(metadata, META_START_REALTIME_NS))
        rank.mean_launch_ns = (uint64_t)(statistics->launch_times / rank.launches) +
                              metadata_number(metadata, META_START_REALTIME_NS) -
                              metadata_number(metadata, META_START_NS);
    *APPEND(job->ranks, job->rank_count) = rank;
    statistics_add_calls_and_transfers(&job->sums, statistics);
    job->events += catalog->events;
    job->lost += catalog->lost;
}

static int compare_kernels(const void *first, const void *second)
{
    const struct job_kernel *a = *(void *const *)first, *b = *(void *const *)second;

    return a->device_ns != b->device_ns ? (a->device_ns < b->device_ns ? 1 : -1)
                                        : strcmp(a->name, b->name);
}

struct job_kernel **job_kernels(const struct job *job)
{
    return map_sorted_values(&job->kernels, compare_kernels);
}

/* The rank with the greatest value, and where the others lie. */
struct standing {
    const struct job_rank *last;
    uint64_t excess, median, spread;
};

static int ascending(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static struct standing standing_by(const struct job *job, bool by_time_of_launch)
{
    uint64_t *values = xzalloc(job->rank_count * sizeof *values), most = 0;
    size_t others = job->rank_count - 1;
    struct standing standing = {job->ranks};

    for (size_t i = 0; i < job->rank_count; i++) {
        values[i] = by_time_of_launch ? job->ranks[i].mean_launch_ns : job->ranks[i].device_ns;
        standing.last = values[i] > most ? &job->ranks[i] : standing.last;
        most = max_u64(most, values[i]);
    }
    qsort(values, job->rank_count, sizeof *values, ascending);
    standing.median = values[others / 2];
    standing.excess = most - standing.median;
    standing.spread = values[others - 1] - values[0];
    free(values);
    return standing;
}

/* The mean times of launches compare only among ranks that run at once, and do the same. */
static bool are_in_step(const struct job *job)
{
    for (const struct job_rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++)
        if (!rank->mean_launch_ns || rank->launches != job->ranks->launches)
            return false;
    return true;
}

bool job_is_of_ranks(const struct job *job)
{
    struct map met = {0};

    for (size_t i = 0; i < job->rank_count; i++)
        if (job->ranks[i].rank >= 0)
            map_set(&met, (uint64_t)job->ranks[i].rank, &job->ranks[i]);

    bool are_ranks = met.count == job->rank_count;

    map_free(&met, NULL);
    return are_ranks;
}

struct straggler job_straggler(const struct job *job)
{
    if (job->rank_count < 2 || !job_is_of_ranks(job))
        return (struct straggler){0};

    struct standing work = standing_by(job, false), start = standing_by(job, true);
    bool is_slow = work.excess > work.median / SLOWER_BY_A;
    bool is_late = are_in_step(job) && start.excess > LATER_BY_NS &&
                   start.excess / LATER_THAN_SPREAD > start.spread;

    /* Slow kernels make their rank late too, but by less than they add up to. */
    if (is_late && (!is_slow || start.excess > work.excess))
        return (struct straggler){start.last, true, start.excess, work.median};
    return (struct straggler){is_slow ? work.last : NULL, false, work.excess, work.median};
}

static void free_kernel(void *data)
{
    struct job_kernel *kernel = data;

    distribution_free(&kernel->totals);
    free(kernel->name);
    free(kernel);
}

void job_free(struct job *job)
{
    for (size_t i = 0; i < job->rank_count; i++) {
        free(job->ranks[i].path);
        free(job->ranks[i].host);
    }
    free(job->ranks);
    map_free(&job->kernels, free_kernel);
    statistics_free(&job->sums);
}
