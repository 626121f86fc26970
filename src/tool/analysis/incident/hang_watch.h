// SPDX-License-Identifier: MIT
/*
 * Tells, from live events, for how long a launch has kept its device from making progress. Only
 * positive evidence counts. A launch's time runs while all of these hold:
 * - its process is alive, and is not stopped; and flyrec is running, and scans at intervals;
 * - it has been flushed, it is first in its queue, and all that it waits for has ended;
 * - for CUDA, its end would have been seen.
 * The time starts again whenever an older command of its process ends, since that had the device.
 */
#pragma once

#include "tool/analysis/incident/pending.h"

enum process_activity {
    PROCESS_RUNS,
    PROCESS_IS_PAUSED,
    PROCESS_HAS_GONE, /* or has called exec */
};

/* What the events cannot tell. */
struct hang_evidence {
    enum process_activity (*state_of)(void *context, int32_t pid);
    uint64_t (*last_drop)(void *context); /* when a writer last dropped an event, or 0 */
    void *context;
    struct scoreboard *scoreboard;
    const struct formats *formats; /* of all events so far, even those that were lost */
};

struct hang_watch {
    /* Set by the caller, who also feeds each event to `pending`: */
    struct pending_commands pending;
    const struct hang_evidence *evidence;
    uint64_t interval_ns; /* between two scans */

    uint64_t scanned_at, scans;
};

/* The launches or batches with the longest `proven_ns`. Either may be NULL. */
struct stalls {
    struct pending_command *longest;
    struct pending_command *unreported;
};

/* Scans the queues, or finds nothing if no scan is due. All events up to `now` must be fed. */
struct stalls hang_watch_scan(struct hang_watch *watch, uint64_t now);

/* False if a stall may be due to launches that report no end, and whose events were lost. */
bool hang_watch_is_certain(const struct hang_watch *watch);
