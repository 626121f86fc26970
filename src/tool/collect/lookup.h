// SPDX-License-Identifier: MIT
/* Finds the arenas of processes, living or dead. */
#pragma once

#include "shared/arena/arena.h"

#include <sys/types.h>

/* The pid that a word spells, or 0. */
pid_t lookup_pid(const char *word);

/*
 * The arena that the process has mapped; otherwise the newest one in this user's folder that the
 * process created or wrote to.
 */
bool lookup_process(pid_t pid, char path[static PATH_MAX], struct error *error);

/*
 * Resolves an operand that is a pid, a path, or the output name of an unfinished recording. For
 * such a name, or a spool, it gives the arena if that still exists, and otherwise the spool.
 */
bool lookup_operand(const char *operand, char path[static PATH_MAX], struct error *error);

/* `arena` is NULL if the file cannot be opened, and then `problem` says why. */
typedef void arena_visitor(void *context, struct arena *arena, const struct error *problem);

/* Visits the arenas in this user's folder, each mapped privately. */
bool lookup_all(arena_visitor *visit, void *context, struct error *error);

static inline pid_t owner_pid(uint64_t owner)
{
    return (pid_t)(uint32_t)owner;
}
