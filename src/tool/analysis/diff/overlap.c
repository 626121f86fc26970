// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/overlap.h"

#include "shared/settings/selection.h"

#include <stdlib.h>

/* What a run holds: each launch, and each kernel's highest number. */
struct inventory {
    struct map launches, highest;
};

static uint64_t kernel_key(const struct run_launch *launch)
{
    return hash_string(HASH_START, launch->kernel);
}

static bool holds(const struct inventory *inventory, const struct run_launch *launch)
{
    return map_get(&inventory->launches, hash_number(kernel_key(launch), launch->number));
}

static struct inventory inventory_of(const struct run *run)
{
    struct inventory inventory = {0};

    for (size_t i = 0; i < run->count; i++) {
        struct run_launch *launch = &run->launches[i];
        uintptr_t highest = (uintptr_t)map_get(&inventory.highest, kernel_key(launch));

        map_set(&inventory.launches, hash_number(kernel_key(launch), launch->number), launch);
        map_set(&inventory.highest, kernel_key(launch), (void *)max_u64(highest, launch->number));
    }
    return inventory;
}

static size_t trim(struct run *run, const struct run *other, const struct inventory *others)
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
    struct inventory inventory[] = {inventory_of(&runs[0]), inventory_of(&runs[1])};

    for (size_t side = 0; side < 2; side++)
        removed[side] = trim(&runs[side], &runs[!side], &inventory[!side]);
    for (size_t side = 0; side < 2; side++) {
        map_free(&inventory[side].launches, NULL);
        map_free(&inventory[side].highest, NULL);
    }
}
