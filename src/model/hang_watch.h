// SPDX-License-Identifier: MIT
/*
 * Tells, from live events, for how long a launch has kept its device from making progress. Only
 * positive evidence counts. A launch's time runs while all of these hold:
 * - its process is alive, and is not stopped; nor is flyrec, which has to look again and again;
 * - it has been flushed, it is first in its queue, and all that it waits for has ended;
 * - its end could not have been lost, and for CUDA, would have been seen.
 * The time starts again whenever an older command of its process ends, since that had the device.
 */
#pragma once

#include "model/flights.h"

enum process_state {
    PROCESS_RUNS,
    PROCESS_IS_PAUSED,
    PROCESS_HAS_GONE, /* or has called exec */
};

/* What the events cannot tell. */
struct hang_evidence {
    enum process_state (*state_of)(void *context, int32_t pid);
    uint64_t (*last_drop)(void *context); /* when a writer last dropped an event, or 0 */
    void *context;
    const struct formats *formats; /* of all events so far, even those that were lost */
};

/* Set up `flights`, feed it each event, set the next two, and zero the rest. */
struct hang_watch {
    struct flights flights;
    struct hang_evidence evidence; /* without it, no hang is found */
    uint64_t interval_ns;          /* between two looks */
    uint64_t looked_at, looks;
};

/*
 * The launch or batch with the longest `proven_ns`, or NULL; also NULL if the next look is not yet
 * due. All events up to `now` have been fed.
 */
const struct flight *hang_watch_look(struct hang_watch *watch, uint64_t now);
