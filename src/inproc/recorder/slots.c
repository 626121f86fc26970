// SPDX-License-Identifier: MIT
#include "inproc/recorder/slots.h"

#include "inproc/recorder/clock.h"
#include "inproc/recorder/notice.h"
#include "inproc/recorder/pool.h"
#include "inproc/recorder/process.h"
#include "shared/arena/channel.h"
#include "shared/arena/liveness.h"

#include <unistd.h>

#define DEFAULT_PROMISE_PAGES 16
#define SPARED_SLOTS 8 /* slots of crashed processes that are kept for their history */

struct arena_channel *slot_at(uint32_t number)
{
    return &process_arena.channels[number - 1];
}

bool slots_are_scarce(void)
{
    return 2 * arena_channels_used(&process_arena) >= process_arena.channel_slots ||
           !pool_is_below(&process_arena, FOR_CLOSED_CHANNELS);
}

/* Whether the slot's process has gone. A slot with our own pid may be from before an exec. */
static bool is_abandoned(const struct arena_channel *slot, uint64_t *owner)
{
    if (arena_channel_state(slot) == CHANNEL_UNREADY || arena_channel_is_frozen(slot))
        return false;
    /* Relaxed, like the exchange in adopt(): the old owner is dead. */
    *owner = __atomic_load_n(&slot->owner, __ATOMIC_RELAXED);
    return *owner == process_self() || !arena_owner_lives(*owner, process_self());
}

static bool adopt(struct arena_channel *slot, uint64_t owner)
{
    return __atomic_compare_exchange_n(&slot->owner, &owner, process_self(), false,
                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

uint32_t slots_inherit(const struct arena_channel *wanted)
{
    const struct arena *arena = &process_arena;
    uint32_t used = arena_channels_used(arena);
    uint32_t spared =
        used < arena->channel_slots && pool_is_below(arena, FOR_DEAD_PROCESSES) ? SPARED_SLOTS : 0;
    uint64_t owner;

    for (uint32_t number = 1; number <= used; number++) {
        struct arena_channel *slot = slot_at(number);

        if (arena_channel_state(slot) == CHANNEL_UNREADY ||
            strncmp(slot->name, wanted->name, sizeof slot->name) != 0 ||
            slot_ring_pages(slot) != slot_ring_pages(wanted) || !is_abandoned(slot, &owner))
            continue;
        if (spared && arena_channel_state(slot) != CHANNEL_EXITED && owner != process_self())
            spared--;
        else if (adopt(slot, owner))
            return number;
    }
    return 0;
}

/* Of the slots that other processes have left, the one that has had its name for longest. */
static uint32_t find_oldest_abandoned(uint64_t *oldest_owner)
{
    uint32_t oldest = 0, spared = (uint32_t)min_u64(SPARED_SLOTS, process_arena.channel_slots / 4);
    uint64_t oldest_time = UINT64_MAX, owner;

    for (uint32_t number = 1, used = arena_channels_used(&process_arena); number <= used;
         number++) {
        const struct arena_channel *slot = slot_at(number);

        /* The time comes first, since to ask whether a process lives takes a system call. */
        if ((!spared && arena_channel_renamed_at(slot) >= oldest_time) ||
            !is_abandoned(slot, &owner) || owner == process_self())
            continue;
        if (spared && arena_channel_state(slot) == CHANNEL_OPEN) {
            spared--;
        } else if (arena_channel_renamed_at(slot) < oldest_time) {
            oldest = number;
            oldest_time = arena_channel_renamed_at(slot);
            *oldest_owner = owner;
        }
    }
    return oldest;
}

uint32_t slots_take_over(const struct arena_channel *wanted)
{
    uint32_t number;
    uint64_t owner = 0;

    do
        number = find_oldest_abandoned(&owner);
    while (number && !adopt(slot_at(number), owner));
    if (number)
        slot_rename(slot_at(number), wanted);
    return number;
}

static void describe(struct arena_channel *slot, const struct arena_channel *wanted)
{
    slot->sub_buffer_pages = wanted->sub_buffer_pages;
    slot->sub_buffer_count = wanted->sub_buffer_count;
    memcpy(slot->name, wanted->name, sizeof slot->name);
}

uint32_t slots_add(const struct arena_channel *wanted)
{
    const struct arena *arena = &process_arena;
    uint32_t used = arena_channels_used(arena);

    /* Relaxed: its state publishes it. */
    if (used < arena->channel_slots)
        used = __atomic_fetch_add(&arena->header->channels_used, 1, __ATOMIC_RELAXED);
    if (used >= arena->channel_slots)
        return 0;
    slot_at(used + 1)->owner = process_self();
    describe(slot_at(used + 1), wanted);
    return used + 1;
}

void slot_rename(struct arena_channel *slot, const struct arena_channel *wanted)
{
    arena_channel_set_state(slot, CHANNEL_UNREADY);
    arena_channel_thaw(&process_arena, slot);
    slot_withdraw_promise(slot);
    describe(slot, wanted);
    /* Relaxed: `unplaced` is a count, and `renamed_at` only guides choices. */
    __atomic_store_n(&slot->unplaced, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&slot->renamed_at, clock_now(), __ATOMIC_RELAXED);
}

void slot_promise_pages(struct arena_channel *slot, bool has_explicit_sizes)
{
    uint32_t pages = slot_ring_pages(slot);
    uint32_t wanted = has_explicit_sizes ? pages : (uint32_t)min_u64(pages, DEFAULT_PROMISE_PAGES);
    /* Relaxed, as in pool.c: these are only counts. */
    uint32_t has = slot_pages(slot) + __atomic_load_n(&slot->promised, __ATOMIC_RELAXED);

    if (has >= wanted)
        return;

    uint32_t promised = pool_promise(&process_arena, wanted - has,
                                     has_explicit_sizes ? FOR_ASKED_PROMISE : FOR_DEFAULT_PROMISE);
    bool is_new = arena_channel_state(slot) == CHANNEL_UNREADY && !arena_channel_renamed_at(slot);

    __atomic_fetch_add(&slot->promised, promised, __ATOMIC_RELAXED);
    if (has_explicit_sizes && is_new && promised < pages && !process_arena.header->allocated &&
        process_arena.header->creator == (uint32_t)getpid())
        notice("channel %s has room for only %u of its %u KiB; FLYREC_ARENA_SIZE gives more",
               slot->name, promised * (PAGE_BYTES >> 10), pages * (PAGE_BYTES >> 10));
}

void slot_withdraw_promise(struct arena_channel *slot)
{
    /* Relaxed, as above. */
    pool_withdraw(&process_arena, __atomic_exchange_n(&slot->promised, 0, __ATOMIC_RELAXED));
}
