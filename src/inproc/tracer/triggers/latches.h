// SPDX-License-Identifier: MIT
/*
 * A latch is a slot on the scoreboard that holds the cause of an --on trigger until the launcher
 * has read it. These functions need `session_scoreboard`, and ignore triggers that are not armed.
 */
#pragma once

#include "inproc/tracer/call/call.h"
#include "shared/events/events.h"
#include "shared/events/tallies.h"

/* For a recorded call that has failed. Call it before in_flight_remove(). */
void latch_failed_call(const struct call *call);

/* For a command that has failed on the device. Call it before in_flight_remove(). */
void latch_failed_command(const struct complete_event *end, uint64_t time);

/* For an error that has ended all work in a context. */
void latch_fault(const struct fault_event *fault, uint64_t time);

struct nan_cause {
    const char *text; /* which launch wrote what where */
    const char *kernel;
    enum severity severity;
    uint64_t time;
    uint32_t site;
    bool is_origin; /* the launch read no value from which this one could have spread */
};

void latch_nan(const struct nan_cause *cause);
