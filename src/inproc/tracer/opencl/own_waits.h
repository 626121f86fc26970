// SPDX-License-Identifier: MIT
/* The flushes and waits that flyrec makes for itself, each in the way that its runtime can bear. */
#pragma once

#include "inproc/tracer/opencl/queue.h"

/* Lets the queue's commands begin, and returns at once. */
void own_flush(const struct route *route, cl_command_queue handle, struct queue *queue);

/* Whether the event is known to have ended; and with an error. Not for use in a callback. */
bool own_has_ended(const struct route *route, unsigned quirks, cl_event event);
bool own_has_failed(const struct route *route, unsigned quirks, cl_event event);

/*
 * Waits for the event of a read of flyrec's, whose queue has had own_flush() and is behind no
 * closed gate. Returns false if it has given up, which it does after ten seconds.
 */
bool own_wait(const struct route *route, unsigned quirks, cl_event event);

/* After the program's clFinish: waits for what that has missed because flyrec had flushed it. */
void own_complete_finish(const struct route *route, cl_command_queue handle, struct queue *queue);
