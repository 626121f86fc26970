// SPDX-License-Identifier: MIT
/*
 * Queues the reads of a command's snapshots and inspections, and has them watched. Each function
 * returns the event of its last read, with a reference for the caller; or NULL if it queued none.
 */
#pragma once

#include "inproc/tracer/opencl/ahead.h"

/* Begins `ahead`, which the caller ends. `waits` is the command's own list. */
cl_event reads_before(const struct command *command, struct wait_list waits, struct ahead *ahead);

cl_event reads_after(const struct command *command, cl_event event);
