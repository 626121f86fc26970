// SPDX-License-Identifier: MIT
/* How long a writer that has no room waits for the collector. Safe in a signal handler. */
#pragma once

#include "shared/arena/arena.h"

/* A waiting writer sleeps for no longer than this at a time. */
#define COLLECTOR_WAIT_STEP_NS (100 * NS_PER_MS)

/* The state of one wait. Initialise it to zero. */
struct collector_wait {
    uint64_t looked_at;
    uint64_t waited_ns;
    uint64_t silent_ns;    /* since the collector's heartbeat last changed */
    uint64_t unchecked_ns; /* since the collector's lock was last tested */
    uint32_t heartbeat;
};

/*
 * Whether to go on waiting; ask before each sleep. If not, arena_on_full() says whether to
 * overwrite, and otherwise the event is dropped. The wait ends:
 * - for good, once the collector has died;
 * - after a second, if the collector has attached to a running program (record --pid);
 * - once the collector has had no heartbeat for five seconds, for all writers until it resumes.
 *   Time in which the writer was stopped too does not count. See also ARENA_ALWAYS_WAITS.
 */
bool collector_wait_goes_on(struct collector_wait *wait, struct arena *arena);

/* Makes all writers overwrite from now on. True for the one caller that made the change. */
bool collector_wait_end_for_all(struct arena *arena);
