// SPDX-License-Identifier: MIT
/* Changing a channel in an arena, from its own process or from outside. */
#pragma once

#include "shared/arena/arena.h"

/* Relaxed throughout: a level guards no data. Each of these is safe in a signal handler. */

#define LIMIT_MAX 8
#define LIMIT_OVERRIDDEN 0xffffffffu /* FLYREC_UNKNOWN_ in flyrec.h; see override.h */

/* From its lowest bit, `override` has: the new limit, the saved limit, two flags, a generation. */
#define OVERRIDE_LIMIT_BITS 4
#define OVERRIDE_IS_SET (1u << 8)
#define OVERRIDE_WAS_FROZEN (1u << 9)
#define OVERRIDE_GENERATION_SHIFT 10

/* These two members of struct arena_channel are read and written as one atomic word. */
struct __attribute__((aligned(8), may_alias)) channel_level {
    uint32_t limit, override;
};

_Static_assert(offsetof(struct arena_channel, limit) % 8 == 0 &&
                   offsetof(struct arena_channel, override) ==
                       offsetof(struct arena_channel, limit) + 4,
               "arena layout");

static inline struct channel_level *channel_level_of(const struct arena_channel *channel)
{
    return (struct channel_level *)(void *)((char *)channel +
                                            offsetof(struct arena_channel, limit));
}

static inline uint32_t override_limit(uint32_t override)
{
    return (uint32_t)min_u64(override % (1u << OVERRIDE_LIMIT_BITS), LIMIT_MAX);
}

static inline uint32_t override_saved_limit(uint32_t override)
{
    return override_limit(override >> OVERRIDE_LIMIT_BITS);
}

/* The limit that applies when no override is in force. */
static inline uint32_t channel_program_limit(struct channel_level level)
{
    return level.limit == LIMIT_OVERRIDDEN ? override_saved_limit(level.override)
                                           : (uint32_t)min_u64(level.limit, LIMIT_MAX);
}

static inline struct channel_level arena_channel_read(const struct arena_channel *channel)
{
    struct channel_level level;

    __atomic_load(channel_level_of(channel), &level, __ATOMIC_RELAXED);
    return level;
}

static inline void arena_channel_write(struct arena_channel *channel, struct channel_level level)
{
    __atomic_store(channel_level_of(channel), &level, __ATOMIC_RELAXED);
}

static inline int arena_channel_level(const struct arena_channel *channel)
{
    struct channel_level level = arena_channel_read(channel);

    return (int)(level.limit == LIMIT_OVERRIDDEN ? override_limit(level.override)
                                                 : channel_program_limit(level)) -
           1;
}

static inline bool arena_channel_is_frozen(const struct arena_channel *channel)
{
    return __atomic_load_n(&channel->frozen, __ATOMIC_RELAXED);
}

static inline void arena_channel_thaw(struct arena *arena, struct arena_channel *channel)
{
    if (__atomic_exchange_n(&channel->frozen, 0, __ATOMIC_RELAXED))
        __atomic_fetch_sub(&arena->header->holds, 1, __ATOMIC_RELAXED);
}

/* Also thaws the channel, and cancels any override. */
static inline void arena_channel_set_level(struct arena *arena, struct arena_channel *channel,
                                           int level)
{
    arena_channel_write(channel, (struct channel_level){.limit = (uint32_t)(level + 1)});
    arena_channel_thaw(arena, channel);
}

/* Returns false if it was frozen already. */
static inline bool arena_channel_freeze(struct arena *arena, struct arena_channel *channel)
{
    arena_channel_write(channel, (struct channel_level){0});
    if (__atomic_exchange_n(&channel->frozen, 1, __ATOMIC_RELAXED))
        return false;
    __atomic_fetch_add(&arena->header->holds, 1, __ATOMIC_RELAXED);
    return true;
}

/* While the state is CHANNEL_UNREADY, the channel's other members must not be read. */
static inline enum channel_state arena_channel_state(const struct arena_channel *channel)
{
    /* Pairs with the release in arena_channel_set_state(). */
    return __atomic_load_n(&channel->state, __ATOMIC_ACQUIRE);
}

static inline void arena_channel_set_state(struct arena_channel *channel, enum channel_state state)
{
    /* Pairs with the acquire in arena_channel_state(). */
    __atomic_store_n(&channel->state, state, __ATOMIC_RELEASE);
}

/* When the slot passed to this channel from another one; 0 if it never did. */
static inline uint64_t arena_channel_renamed_at(const struct arena_channel *channel)
{
    return channel ? __atomic_load_n(&channel->renamed_at, __ATOMIC_RELAXED) : 0;
}
