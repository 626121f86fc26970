// SPDX-License-Identifier: MIT
/* Decides which arenas of ended programs stay in their folder. Nothing here allocates. */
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
 * Call before creating an arena. Deletes this user's dead arenas (no writer, no collector) in the
 * order of eviction.h, until the rest fit the budget, and until there is space for the new arena
 * with `extra_bytes` more in its file. Not thread-safe.
 */
void retention_make_room(const char *path, struct retention_budget budget, uint64_t extra_bytes);

/* Removes the arena if it is disposable, all its writers have exited cleanly, and none froze it. */
void retention_remove_if_finished(const struct arena *arena);

/* Call at a clean exit, after arena_unregister_writer(). A worker is a forked child. */
void retention_note_exit(const struct arena *arena, bool is_worker);
