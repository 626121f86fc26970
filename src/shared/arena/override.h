// SPDX-License-Identifier: MIT
/*
 * `flyrec record --pid` attaches a collector to a running program, and may override its levels and
 * its on-full policy. The overrides end when the collector does, even if it is killed. The saved
 * values are in the arena, so any process can restore them.
 *
 * The header's `attached_tid` is a robust futex, which the kernel clears when the collector dies.
 * While a level is overridden, the channel's `limit` is LIMIT_OVERRIDDEN, so each trace point calls
 * the library, which checks that futex. The override thus ends before the very next event.
 *
 * The library of 0.1.0 does not check, so there `limit` holds the overriding level itself.
 */
#pragma once

#include "shared/arena/channel.h"

/* For the collector, which must hold the arena's lock and call both from its main thread. */
void overrides_begin(struct arena *arena);
void overrides_end(struct arena *arena);

/* A number that each attached collector has to itself; 0 if none lives. It makes no system call. */
uint32_t overrides_generation(const struct arena *arena);

/* Overrides the level, and thaws the channel until the override ends. */
void override_set_level(struct arena *arena, struct arena_channel *channel, int level);

/* Restores the saved level, unless another has been set since. */
void override_restore_level(struct arena *arena, struct arena_channel *channel);

/* For the program: restores the level if the collector has gone. It makes no system call. */
void override_expire_level(struct arena *arena, struct arena_channel *channel);

/* The same for the on-full policy. Returns true, once, if that was overridden to waiting. */
bool override_expire_on_full(struct arena *arena);

/* For the tool: expires all overrides, so that it shows and changes the program's own settings. */
void overrides_expire(struct arena *arena);
