// SPDX-License-Identifier: MIT
/* Which arenas stay in their folder. Nothing here allocates. */
#pragma once

#include "arena/arena.h"

#define DEFAULT_KEPT_ARENAS 8
#define MAX_KEPT_ARENAS 1000

/*
 * Of the disposable arenas that have no writers, removes those that nothing holds, and all but
 * `keep` of the others: first those that ended with a clean exit, then those that died first. Not
 * for two threads at once.
 */
void keeping_prune(const char *path, uint32_t keep);

/* Removes the arena if it is disposable, all its writers have exited cleanly, and none froze it. */
void keeping_remove_if_finished(const struct arena *arena);

/* At a clean exit, once this process is no longer present. */
void keeping_note_exit(const struct arena *arena);
