// SPDX-License-Identifier: MIT
/* Which arenas stay in their folder. Nothing here allocates. */
#pragma once

#include "shared/arena/arena.h"

#define DEFAULT_KEPT_ARENAS 8
#define MAX_KEPT_ARENAS 1000
#define DEFAULT_KEPT_BYTES UINT64_MAX /* stands for half of the file system */

/* What all the dead arenas of a folder may take together. */
struct retention_budget {
    uint32_t arenas;
    uint64_t bytes;
};

/*
 * Call it before making an arena. Of this user's arenas that have neither writers nor a collector,
 * it keeps those that fit the budget, in the order of shared/arena/eviction.h; and fewer, if the
 * new one can be made only so, with `extra_bytes` behind it in its file. Not for two threads at
 * once.
 */
void retention_make_room(const char *path, struct retention_budget budget, uint64_t extra_bytes);

/* Removes the arena if it is disposable, all its writers have exited cleanly, and none froze it. */
void retention_remove_if_finished(const struct arena *arena);

/* At a clean exit, once this process is no longer present. A worker is a forked child. */
void retention_note_exit(const struct arena *arena, bool is_worker);
