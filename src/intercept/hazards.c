// SPDX-License-Identifier: MIT
#include "intercept/hazards.h"

#include "base/basics.h"

#define PATIENCE_NS (3 * NS_PER_SECOND)
#define LOOK_NS 50000

/* All relaxed: they guard no data. */
static int64_t pending;
static bool stuck;

void hazard_begin(void)
{
    __atomic_add_fetch(&pending, 1, __ATOMIC_RELAXED);
}

void hazard_end(void)
{
    if (__atomic_sub_fetch(&pending, 1, __ATOMIC_RELAXED) == 0)
        __atomic_store_n(&stuck, false, __ATOMIC_RELAXED);
}

bool hazards_pending(void)
{
    return __atomic_load_n(&pending, __ATOMIC_RELAXED) > 0;
}

bool hazards_outlast(void)
{
    uint64_t start = clock_ns(CLOCK_MONOTONIC);

    while (hazards_pending() && !__atomic_load_n(&stuck, __ATOMIC_RELAXED)) {
        if (clock_ns(CLOCK_MONOTONIC) - start > PATIENCE_NS)
            __atomic_store_n(&stuck, true, __ATOMIC_RELAXED);
        nanosleep(&(struct timespec){0, LOOK_NS}, NULL);
    }
    if (hazards_pending())
        return false;
    __atomic_store_n(&stuck, false, __ATOMIC_RELAXED);
    return true;
}
