// SPDX-License-Identifier: MIT
/* Sets the levels of a running process's channels from outside. */
#pragma once

#include "arena/arena.h"

#include <sys/types.h>

struct tuned_channel {
    struct arena_channel *slot;
    char name[CHANNEL_NAME_BYTES];
    int level_before, level;
};

struct tuning {
    struct arena *arena;
    struct tuned_channel *channels; /* those that are open */
    size_t count;
};

/* A `pid` of 0, or the launcher's, stands for all processes of the arena. */
void tuning_start(struct tuning *tuning, struct arena *arena, pid_t pid);

/*
 * Applies rules as in schema/levels.h; or none of them, if one names no channel. A frozen channel
 * is thawed only by a rule that names it.
 */
bool tuning_apply(struct tuning *tuning, const char *rules, struct error *error);

/* Puts back the levels that nobody else has changed since. */
void tuning_undo(struct tuning *tuning);

void tuning_free(struct tuning *tuning);
