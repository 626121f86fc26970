// SPDX-License-Identifier: MIT
/*
 * Allocates the arena's pages. A page is never freed, so each purpose has a ceiling: it gets pages
 * only while the pool is less full than that, which leaves the rest for more important purposes.
 */
#pragma once

#include "shared/arena/arena.h"

#define NO_PAGE UINT32_MAX

/* In 128ths of the pool. */
enum pool_ceiling {
    FOR_DEAD_PROCESSES = 32,
    FOR_DEFAULT_PROMISE = 32,
    FOR_LARGE_RING = 56,
    FOR_SMALL_RING = 64, /* and for the tracer's, of any size */
    FOR_CLOSED_CHANNELS = 64,
    FOR_FIRST_RING = 80, /* until a channel's rings together hold as much as one may */
    FOR_DEAD_THREADS = 96,
    FOR_ASKED_PROMISE = 96,
    FOR_DEFINITIONS = 124,
    FOR_NEW_RING = 127,
    FOR_FORMATS = 128,
};

/* Returns the first of `count` adjacent pages, or NO_PAGE. Uses any pages reserved by `channel`. */
uint32_t pool_take(struct arena *arena, struct arena_channel *channel, uint32_t count,
                   enum pool_ceiling ceiling);

/* Reserves up to `count` pages without allocating their memory. Returns how many it reserved. */
uint32_t pool_promise(struct arena *arena, uint32_t count, enum pool_ceiling ceiling);

/* Cancels the reservation of `count` pages. */
void pool_withdraw(struct arena *arena, uint32_t count);

bool pool_is_below(const struct arena *arena, enum pool_ceiling ceiling);
