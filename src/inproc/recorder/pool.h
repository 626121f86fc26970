// SPDX-License-Identifier: MIT
/*
 * Shares out the arena's pages. A page never goes back, so each purpose may fill the pool only so
 * far, and leaves the rest to those that need it more.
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

/* Takes pages in a row, first from what `channel` was promised; that may be NULL. Or NO_PAGE. */
uint32_t pool_take(struct arena *arena, struct arena_channel *channel, uint32_t count,
                   enum pool_ceiling ceiling);

/* Sets pages aside without putting memory behind them. Returns how many there was room for. */
uint32_t pool_promise(struct arena *arena, uint32_t count, enum pool_ceiling ceiling);

/* Takes back what is left of a promise. */
void pool_withdraw(struct arena *arena, uint32_t count);

bool pool_is_below(const struct arena *arena, enum pool_ceiling ceiling);
