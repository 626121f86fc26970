// SPDX-License-Identifier: MIT
/* Queues the OpenCL commands that perform a snapshot's readbacks. */
#pragma once

#include "inproc/tracer/opencl/routes.h"
#include "inproc/tracer/values/snapshot.h"

struct opencl_command;

struct wait_list {
    cl_uint count;
    const cl_event *events;
};

/*
 * Queues the readbacks without blocking. The first waits for `after`, and each other one for its
 * predecessor. Returns the event of the last, or NULL if none could be queued.
 */
cl_event copies_enqueue(const struct opencl_command *command, cl_command_queue queue,
                        struct snapshot *snapshot, struct wait_list after);

/* False if the readback's source is host memory that the program has unmapped. */
bool copies_source_is_there(const struct readback *readback);

/* Queues one readback whose `data` is allocated. Returns its event, or NULL. */
cl_event copies_enqueue_one(const struct opencl_command *command, cl_command_queue queue,
                            const struct readback *readback, struct wait_list after);
