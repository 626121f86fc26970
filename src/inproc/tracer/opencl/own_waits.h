// SPDX-License-Identifier: MIT
/* The flushes and waits that flyrec makes for itself, with workarounds for runtimes' quirks. */
#pragma once

#include "inproc/tracer/opencl/queue.h"

/* Lets the queue's commands begin, and returns at once. */
void own_flush(const struct route *route, cl_command_queue handle, struct queue *queue);

/* Whether the event is known to have ended, or to have failed. Not for use in a callback. */
bool own_has_ended(const struct route *route, unsigned quirks, cl_event event);
bool own_has_failed(const struct route *route, unsigned quirks, cl_event event);

/*
 * Waits for the event of one of flyrec's reads. Its queue must have had own_flush(), and must not
 * be blocked by a user event. Returns false on a timeout, after at most ten seconds.
 */
bool own_wait(const struct route *route, unsigned quirks, cl_event event);

/* After the program's clFinish, waits for commands that it missed (QUIRK_FORGETS_FLUSHED). */
void own_complete_finish(const struct route *route, cl_command_queue handle, struct queue *queue);
