// SPDX-License-Identifier: MIT
/* Changing a channel in an arena, from its own process or from outside. */
#pragma once

#include "arena/arena.h"

/* Relaxed throughout: a level guards no data. Each of these is safe in a signal handler. */

static inline int arena_channel_level(const struct arena_channel *channel)
{
    return (int)min_u64(__atomic_load_n(&channel->limit, __ATOMIC_RELAXED), 8) - 1;
}

static inline bool arena_channel_is_frozen(const struct arena_channel *channel)
{
    return __atomic_load_n(&channel->frozen, __ATOMIC_RELAXED);
}

/* Thaws it too. */
static inline void arena_channel_set_level(struct arena *arena, struct arena_channel *channel,
                                           int level)
{
    __atomic_store_n(&channel->limit, (uint32_t)(level + 1), __ATOMIC_RELAXED);
    if (__atomic_exchange_n(&channel->frozen, 0, __ATOMIC_RELAXED))
        __atomic_fetch_sub(&arena->header->holds, 1, __ATOMIC_RELAXED);
}

/* Returns false if it was frozen already. */
static inline bool arena_channel_freeze(struct arena *arena, struct arena_channel *channel)
{
    __atomic_store_n(&channel->limit, 0, __ATOMIC_RELAXED);
    if (__atomic_exchange_n(&channel->frozen, 1, __ATOMIC_RELAXED))
        return false;
    __atomic_fetch_add(&arena->header->holds, 1, __ATOMIC_RELAXED);
    return true;
}

/* CHANNEL_UNREADY means that the rest may not be read yet. */
static inline enum channel_state arena_channel_state(const struct arena_channel *channel)
{
    /* Pairs with the release in set_state(). */
    return __atomic_load_n(&channel->state, __ATOMIC_ACQUIRE);
}
