// SPDX-License-Identifier: MIT
#include "inproc/recorder/pool.h"

#include "inproc/recorder/notice.h"
#include "shared/arena/flags.h"

#include <unistd.h>

/* All is relaxed here: these are only counts, and a page is published by the ring that it joins. */

static uint32_t pages_below(const struct arena *arena, enum pool_ceiling ceiling)
{
    return (uint32_t)((uint64_t)arena->pool.count * ceiling / FOR_FORMATS);
}

/* Commits as many pages as there is room for, from `least` to `most`; or none. */
static uint32_t commit(struct arena *arena, uint32_t least, uint32_t most,
                       enum pool_ceiling ceiling)
{
    uint32_t *committed = &arena->header->pages_committed, limit = pages_below(arena, ceiling);
    uint32_t before = __atomic_load_n(committed, __ATOMIC_RELAXED), count;

    do {
        if (before > limit || limit - before < least)
            return 0;
        count = (uint32_t)min_u64(most, limit - before);
    } while (!__atomic_compare_exchange_n(committed, &before, before + count, true,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    return count;
}

static bool take_promised(struct arena_channel *channel, uint32_t count)
{
    uint32_t promised = __atomic_load_n(&channel->promised, __ATOMIC_RELAXED);

    while (promised >= count)
        if (__atomic_compare_exchange_n(&channel->promised, &promised, promised - count, true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            return true;
    return false;
}

uint32_t pool_take(struct arena *arena, struct arena_channel *channel, uint32_t count,
                   enum pool_ceiling ceiling)
{
    if (arena_has_flag(arena->header, ARENA_STARVED) ||
        !((channel && take_promised(channel, count)) || commit(arena, count, count, ceiling)))
        return NO_PAGE;

    uint32_t first = __atomic_fetch_add(&arena->header->pages_used, count, __ATOMIC_RELAXED);

    if ((uint64_t)first + count > arena->pool.count)
        return NO_PAGE;
    if (arena_populate(arena, &arena->pool.pages[first], (size_t)count * PAGE_BYTES))
        return first;
    if (!arena_set_flag(arena->header, ARENA_STARVED))
        notice("shared memory is full: %s cannot grow, so process %d keeps less history",
               arena->path, getpid());
    return NO_PAGE;
}

uint32_t pool_promise(struct arena *arena, uint32_t count, enum pool_ceiling ceiling)
{
    return commit(arena, 1, count, ceiling);
}

void pool_withdraw(struct arena *arena, uint32_t count)
{
    __atomic_fetch_sub(&arena->header->pages_committed, count, __ATOMIC_RELAXED);
}

bool pool_is_below(const struct arena *arena, enum pool_ceiling ceiling)
{
    return __atomic_load_n(&arena->header->pages_committed, __ATOMIC_RELAXED) <
           pages_below(arena, ceiling);
}
