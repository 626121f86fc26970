// SPDX-License-Identifier: MIT
/* Takes a snapshot with commands of flyrec's own, chained into the program's queue. */
#pragma once

#include "inproc/tracer/opencl/routes.h"
#include "inproc/tracer/values/snapshot.h"

struct command;

struct wait_list {
    cl_uint count;
    const cl_event *events;
};

/*
 * Queues the snapshot's copies, each behind the one before and the first behind `after`, and waits
 * for none. Returns the event of the last, or NULL if none could be queued.
 */
cl_event copies_enqueue(const struct command *command, cl_command_queue queue,
                        struct snapshot *snapshot, struct wait_list after);

/* False if the probe's memory is the program's own, and the program has unmapped it. */
bool copies_source_is_there(const struct readback *readback);

/* Queues the copy of one probe that has its `data`. */
cl_event copies_enqueue_one(const struct command *command, cl_command_queue queue,
                            const struct readback *readback, struct wait_list after);
