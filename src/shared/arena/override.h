// SPDX-License-Identifier: MIT
/*
 * What a visitor (flyrec record --pid) changes in a program is only lent, and goes back when the
 * visitor ends in any way. The arena has all that it takes, so anyone can give it back.
 *
 * The header's `visitor` is a robust futex, which the kernel clears when the visitor dies. A lent
 * level is kept in the channel's `loan`, and its `limit` is LIMIT_OVERRIDDEN: each trace point then
 * asks the library, which looks at that futex. So the loan ends for the very next event, even in a
 * program that logs seldom, or whose channel the visitor has turned off.
 *
 * The library of 0.1.0 does not look, so its `limit` holds the lent level itself.
 */
#pragma once

#include "shared/arena/channel.h"

/* For the visitor, which must hold the collector's lock, and call both from its main thread. */
void overrides_begin(struct arena *arena);
void overrides_end(struct arena *arena);

/* Lends a level, and thaws the channel for as long. */
void override_set_level(struct arena *arena, struct arena_channel *channel, int level);

/* Gives back the channel's own level, unless another has been set since. */
void override_restore_level(struct arena *arena, struct arena_channel *channel);

/* For the program. These give back what a visitor who has gone has left, without a system call. */
void override_expire_level(struct arena *arena, struct arena_channel *channel);

/* Returns true, once, if writers were still waiting for that visitor. */
bool override_expire_on_full(struct arena *arena);

/* For a command: all of that, so that it shows and changes the program's own settings. */
void overrides_expire(struct arena *arena);
