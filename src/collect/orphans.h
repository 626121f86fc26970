// SPDX-License-Identifier: MIT
/* Arenas that no collector looks after. */
#pragma once

#include "arena/arena.h"

#include <sys/types.h>

/* The newest arena in this user's folder that the process created or wrote to. */
bool orphans_find(pid_t pid, char path[static PATH_MAX], struct error *error);

/* The pid of a living process that has a ring in the arena, or 0. */
pid_t arena_living_writer(const struct arena *arena);

/* Whether a process writes to it or drains it. */
bool orphans_in_use(const struct arena *arena);
