// SPDX-License-Identifier: MIT
/*
 * The slots of the arena's table of channels. A slot is never freed, but passes to a later channel
 * with its rings. Slots are numbered from 1, and 0 means none. `wanted` has a channel's name and
 * sizes. All of this needs the process lock. Setting a slot's state publishes it.
 */
#pragma once

#include "shared/arena/arena.h"

struct arena_channel *slot_at(uint32_t number);

/* Whether half of the table or of the pool is taken, so that slots had better be used again. */
bool slots_are_scarce(void);

/* Takes a slot of the same name and size whose process has gone. A few crashed ones are spared. */
uint32_t slots_inherit(const struct arena_channel *wanted);

/* Takes a slot of any name whose process has gone, and renames it. */
uint32_t slots_take_over(const struct arena_channel *wanted);

uint32_t slots_add(const struct arena_channel *wanted);

/* Gives a slot of this process to another of its channels. */
void slot_rename(struct arena_channel *slot, const struct arena_channel *wanted);

/* Reserves pages for one thread's ring, so that other channels cannot take them first. */
void slot_promise_pages(struct arena_channel *slot, bool has_explicit_sizes);

/* Cancels the reservation, when the channel is closed. */
void slot_withdraw_promise(struct arena_channel *slot);

static inline uint32_t slot_ring_pages(const struct arena_channel *sizes)
{
    return sizes->sub_buffer_pages * sizes->sub_buffer_count;
}

static inline uint32_t slot_pages(const struct arena_channel *slot)
{
    /* Relaxed: it only guides a choice. */
    return __atomic_load_n(&slot->pages, __ATOMIC_RELAXED);
}
