// SPDX-License-Identifier: MIT
/*
 * Who is using an arena. The answers come from file locks, which unlike pids are gone as soon as
 * their holder dies, and mean the same in every namespace.
 *
 * A writer's lock is held by a mapping, not by a descriptor. So it is inherited by forked children,
 * ends at exec, and is not disturbed by a program that closes all descriptors.
 */
#pragma once

#include "shared/arena/arena.h"

/* Marks this process as a writer, and gets the arena into its core dumps. `fd` is the arena's. */
void arena_register_writer(struct arena *arena, int fd);

void arena_unregister_writer(struct arena *arena);

/* Whether any process holds a writer's lock on the open arena file. */
bool arena_file_has_writers(int fd);

/* Whether a process may still write to the arena. */
bool arena_has_writers(const struct arena *arena);

/* Whether a collector holds the arena's lock. */
bool arena_has_collector(const struct arena *arena);

/* The value for `owner` members: the pid in the low half, its namespace's inode in the high. */
uint64_t arena_owner_self(void);

/*
 * The tracer's recorder flips this bit in its `owner`. A process has two recorders if the tracer is
 * loaded late, and neither may mistake the other's rings for leftovers from before an exec.
 */
#define OWNER_TRACER_BIT (1ull << 63)

/* Whether the pids of two owners are in one namespace. */
bool arena_owners_share_pids(uint64_t a, uint64_t b);

/* False only if the owner has certainly gone. `self` is from arena_owner_self(). */
bool arena_owner_lives(uint64_t owner, uint64_t self);
