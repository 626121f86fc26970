// SPDX-License-Identifier: MIT
#include "shared/arena/override.h"

#include "shared/arena/futex.h"
#include "shared/arena/liveness.h"

/* Relaxed, where nothing else is said: a level or a policy guards no data. */

/* `attach_state` is a generation above these bits, which hold the saved policy plus 1, or 0. */
#define SAVED_ON_FULL_BITS 2
#define SAVED_ON_FULL_MASK ((1u << SAVED_ON_FULL_BITS) - 1)

static uint32_t read_attach_state(const struct arena *arena)
{
    /* Pairs with the release in overrides_begin(). */
    return __atomic_load_n(&arena->header->attach_state, __ATOMIC_ACQUIRE);
}

static bool collector_is_attached(const struct arena *arena)
{
    return __atomic_load_n(&arena->header->attached_tid, __ATOMIC_RELAXED) & FUTEX_TID_MASK;
}

uint32_t overrides_generation(const struct arena *arena)
{
    uint32_t generation = read_attach_state(arena) >> SAVED_ON_FULL_BITS;

    return collector_is_attached(arena) ? generation : 0;
}

static uint32_t current_generation(const struct arena *arena)
{
    return read_attach_state(arena) >> SAVED_ON_FULL_BITS << OVERRIDE_GENERATION_SHIFT;
}

static bool is_over(const struct arena *arena, uint32_t override)
{
    return current_generation(arena) != override >> OVERRIDE_GENERATION_SHIFT
                                                        << OVERRIDE_GENERATION_SHIFT ||
           !collector_is_attached(arena);
}

static bool replace(struct arena_channel *channel, struct channel_level *old,
                    struct channel_level new)
{
    return __atomic_compare_exchange(channel_level_of(channel), old, &new, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED);
}

static void give_back(struct arena *arena, struct arena_channel *channel, struct channel_level now)
{
    /* The library of 0.1.0 sets a level without cancelling the override. */
    bool stands = now.limit == LIMIT_OVERRIDDEN || now.limit == override_limit(now.override);
    struct channel_level own = {.limit = stands ? override_saved_limit(now.override) : now.limit};

    if (now.override && replace(channel, &now, own) && stands &&
        (now.override & OVERRIDE_WAS_FROZEN))
        arena_channel_freeze(arena, channel);
}

void override_set_level(struct arena *arena, struct arena_channel *channel, int level)
{
    struct channel_level own = arena_channel_read(channel), overridden;

    do {
        overridden.limit = channel->knows_overrides ? LIMIT_OVERRIDDEN : (uint32_t)(level + 1);
        overridden.override = current_generation(arena) | OVERRIDE_IS_SET |
                              (arena_channel_is_frozen(channel) ? OVERRIDE_WAS_FROZEN : 0) |
                              channel_program_limit(own) << OVERRIDE_LIMIT_BITS |
                              (uint32_t)(level + 1);
    } while (!replace(channel, &own, overridden));
    if (overridden.override & OVERRIDE_WAS_FROZEN)
        arena_channel_thaw(arena, channel);
}

void override_restore_level(struct arena *arena, struct arena_channel *channel)
{
    give_back(arena, channel, arena_channel_read(channel));
}

void override_expire_level(struct arena *arena, struct arena_channel *channel)
{
    struct channel_level now = arena_channel_read(channel);

    if (now.override && is_over(arena, now.override))
        give_back(arena, channel, now);
}

bool override_expire_on_full(struct arena *arena)
{
    uint32_t attach_state = read_attach_state(arena), own = (attach_state & SAVED_ON_FULL_MASK) - 1;

    if (!(attach_state & SAVED_ON_FULL_MASK) || collector_is_attached(arena))
        return false;

    uint32_t overridden = __atomic_exchange_n(&arena->header->on_full, own, __ATOMIC_RELAXED);

    /* With nothing marked as consumed, each ring grows again before it overwrites. */
    for (uint32_t i = 0, count = arena_rings_used(arena);
         own == ON_FULL_OVERWRITE && arena_keeps_history(arena) && i < count; i++)
        __atomic_store_n(&arena->rings[i].consumed, 0, __ATOMIC_RELAXED);
    __atomic_compare_exchange_n(&arena->header->attach_state, &attach_state,
                                attach_state & ~SAVED_ON_FULL_MASK, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
    return overridden == ON_FULL_WAIT;
}

/* In a private mapping, a 0.1.0 channel keeps its override, as it does in the running program. */
static void expire_all(struct arena *arena)
{
    override_expire_on_full(arena);
    for (uint32_t i = 0, count = arena_channels_used(arena); i < count; i++)
        if (arena->is_shared || arena->channels[i].knows_overrides)
            override_expire_level(arena, &arena->channels[i]);
}

void overrides_expire(struct arena *arena)
{
    uint32_t attached_tid = __atomic_load_n(&arena->header->attached_tid, __ATOMIC_RELAXED);

    /* An emulator may have no robust futexes, and a file may have outlived its kernel. */
    if ((attached_tid & FUTEX_TID_MASK) && !arena_has_collector(arena))
        __atomic_compare_exchange_n(&arena->header->attached_tid, &attached_tid, 0, false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    expire_all(arena);
}

/*
 * Has the kernel clear `futex` when this thread dies. It replaces libc's robust list, which flyrec
 * does not use. A robust pthread_mutex_t would put our pointers where the program can write.
 */
static void clear_at_death(uint32_t *futex)
{
    static struct robust_list_head head;
    static struct robust_list entry;

    entry.next = &head.list;
    head.list.next = futex ? &entry : &head.list;
    head.futex_offset = (long)((uintptr_t)futex - (uintptr_t)&entry);
    syscall(SYS_set_robust_list, &head, sizeof head);
}

void overrides_end(struct arena *arena)
{
    __atomic_store_n(&arena->header->attached_tid, 0, __ATOMIC_RELAXED);
    clear_at_death(NULL);
    expire_all(arena);
}

void overrides_begin(struct arena *arena)
{
    overrides_end(arena);

    /* Without a collector, the policy of waiting means overwriting. */
    enum on_full own = arena_on_full(arena) == ON_FULL_DROP ? ON_FULL_DROP : ON_FULL_OVERWRITE;

    clear_at_death(&arena->header->attached_tid);
    __atomic_store_n(&arena->header->attached_tid, (uint32_t)gettid(), __ATOMIC_RELAXED);
    /* Pairs with the acquire in read_attach_state(): whoever sees the generation sees the tid. */
    __atomic_store_n(&arena->header->attach_state,
                     (read_attach_state(arena) | SAVED_ON_FULL_MASK) + 1 + own + 1,
                     __ATOMIC_RELEASE);
}
