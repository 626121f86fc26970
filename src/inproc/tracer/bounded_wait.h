// SPDX-License-Identifier: MIT
/*
 * A polling wait with a timeout, for the waits that flyrec adds. What flyrec waits for may in turn
 * be waiting for the program, in a way that no event shows, so an endless wait could deadlock.
 */
#pragma once

#include "shared/base/basics.h"

/* Shared by all waits of one purpose. The caller sets `limit_ns`. */
struct bounded_wait {
    uint64_t limit_ns;  /* each timeout quarters the limit, down to 50 ms */
    bool has_timed_out; /* later waits fail at once, until the condition holds again */
};

/* Polls the condition, and returns whether it came to hold. */
bool bounded_wait_until(struct bounded_wait *wait, bool (*holds)(const void *subject),
                        const void *subject);

/* Clears `has_timed_out`. Call it when the cause of the last timeout has gone. */
void bounded_wait_reset(struct bounded_wait *wait);
