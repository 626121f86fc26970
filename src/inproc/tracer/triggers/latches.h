// SPDX-License-Identifier: MIT
/*
 * Latches what a trigger of --on waits for on the scoreboard, where it stays until the launcher has
 * seen it. All of these need `session_scoreboard`, and do nothing unless their trigger is armed.
 */
#pragma once

#include "inproc/tracer/call/call.h"
#include "shared/events/events.h"

/* For a call that has failed and has been recorded, while its command is still listed. */
void latch_failed_call(const struct call *call);

/* For a command that has failed on the device, while it is still listed. */
void latch_failed_command(const struct complete_event *end, uint64_t time);

/* For an error that has ended all work in a context. */
void latch_fault(const struct fault_event *fault, uint64_t time);

/*
 * `warning`, of that time, says which launch wrote what where, in its first `length` characters.
 * `is_origin`: none of the launch's buffers had a NaN or an infinity before.
 */
void latch_nan(const char *warning, size_t length, uint64_t time, uint32_t site, bool is_origin);
