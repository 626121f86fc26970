// SPDX-License-Identifier: MIT
#include "model/overlap.h"

#include "schema/selection.h"

#include <stdlib.h>

/* What a run holds: each launch, and each kernel's highest number. */
struct holdings {
    struct map launches, highest;
};

static uint64_t kernel_key(const struct run_launch *launch)
{
    return hash_string(HASH_START, launch->kernel);
}

static bool holds(const struct holdings *holdings, const struct run_launch *launch)
{
    return map_get(&holdings->launches, hash_number(kernel_key(launch), launch->number));
}

static struct holdings holdings_of(const struct run *run)
{
    struct holdings holdings = {0};

    for (size_t i = 0; i < run->count; i++) {
        struct run_launch *launch = &run->launches[i];
        uintptr_t highest = (uintptr_t)map_get(&holdings.highest, kernel_key(launch));

        map_set(&holdings.launches, hash_number(kernel_key(launch), launch->number), launch);
        map_set(&holdings.highest, kernel_key(launch), (void *)max_u64(highest, launch->number));
    }
    return holdings;
}

static size_t trim(struct run *run, const struct run *other, const struct holdings *others)
{
    uint64_t start = other->lacks_start ? UINT64_MAX : 0;
    size_t kept = 0, count = run->count;

    for (size_t i = 0; i < count; i++)
        if (holds(others, &run->launches[i]))
            start = min_u64(start, run->launches[i].order);
    for (size_t i = 0; i < count; i++) {
        struct run_launch *launch = &run->launches[i];

        if (holds(others, launch) ||
            (launch->order >= start &&
             selection_has_launch(&other->selection, launch->kernel, launch->number) &&
             launch->number > (uintptr_t)map_get(&others->highest, kernel_key(launch))))
            run->launches[kept++] = *launch;
        else
            run_launch_free(launch);
    }
    run->count = kept;
    return count - kept;
}

void runs_keep_overlap(struct run runs[static 2], size_t removed[static 2])
{
    struct holdings holdings[] = {holdings_of(&runs[0]), holdings_of(&runs[1])};

    for (size_t side = 0; side < 2; side++)
        removed[side] = trim(&runs[side], &runs[!side], &holdings[!side]);
    for (size_t side = 0; side < 2; side++) {
        map_free(&holdings[side].launches, NULL);
        map_free(&holdings[side].highest, NULL);
    }
}
