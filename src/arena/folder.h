// SPDX-License-Identifier: MIT
/* The folder that holds a user's arenas, and which of them stay in it. Nothing here allocates. */
#pragma once

#include "arena/arena.h"

#define DEFAULT_KEPT_ARENAS 8
#define MAX_KEPT_ARENAS 1000

/*
 * $FLYREC_DIR or a private folder in /dev/shm, made if need be. One that another user could have
 * planted is refused.
 */
bool folder_find(char path[static PATH_MAX], struct error *error);

/*
 * Of the disposable arenas that have no writers, removes those that ended cleanly, and all but the
 * `keep` that died last. Not for two threads at once.
 */
void folder_prune(const char *path, uint32_t keep);

/* Removes the arena if it is disposable, its writers have all exited cleanly, and none is frozen.
 */
void folder_remove_if_finished(const struct arena *arena);
