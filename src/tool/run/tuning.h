// SPDX-License-Identifier: MIT
/* Sets the levels of a running process's channels from outside. */
#pragma once

#include "shared/arena/arena.h"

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
 * Adds a channel that is in no arena. Such a tuning starts zeroed, and supports only
 * tuning_check().
 */
void tuning_add(struct tuning *tuning, struct arena_channel *slot);

/* Checks that each rule matches a channel. shared/events/levels.h has the syntax. */
bool tuning_check(const struct tuning *tuning, const char *rules, struct error *error);

/* A frozen channel is thawed only by a rule that names it. */
void tuning_apply(struct tuning *tuning, const char *rules);

/* Like tuning_apply(), but only until tuning_undo() or the death of this process. */
void tuning_lend(struct tuning *tuning, const char *rules);

/* Restores each level, and frozen state, that nobody else has changed since. */
void tuning_undo(struct tuning *tuning);

void tuning_free(struct tuning *tuning);
