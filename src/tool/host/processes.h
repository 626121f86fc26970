// SPDX-License-Identifier: MIT
/*
 * What /proc says of the processes of a run. A pid alone proves nothing: it may have been reused,
 * be from another namespace, or have been read from memory that the program can write over. So a
 * process counts as a writer only while it has the arena mapped, which ends at an exec too.
 */
#pragma once

#include "shared/arena/arena.h"

#include <sys/types.h>

/* The pid in flyrec's namespace of the living writer that knows itself as `pid`; or 0. */
pid_t processes_find_writer(const struct arena *arena, pid_t pid);

/* Like processes_find_writer(), for any process that owns a ring. */
pid_t processes_any_writer(const struct arena *arena);

/* Whether the process is stopped by a signal or a debugger, frozen, or dumping core. */
bool processes_is_paused(pid_t pid);

/*
 * Whether each of its threads waits for another of them; false if that is not known. Only the
 * thread `poller`, which may be 0, may wait with a time limit.
 */
bool processes_is_deadlocked(pid_t pid, pid_t poller);

/* Whether one of its threads is known to sleep for a set time, and so to go on by itself. */
bool processes_has_sleeper(pid_t pid);

/* Whether another process has the arena's name in its environment, and so may yet record. */
bool processes_may_join(const struct arena *arena);

/* Gives the status, as waitpid() would, of a process that has ended and has not been reaped. */
bool processes_zombie_status(pid_t pid, int *status);
