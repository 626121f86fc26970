// SPDX-License-Identifier: MIT
/*
 * Queues and watches the reads of a command's snapshots and inspections.
 *
 * The reads before a command are queued before the runtime has accepted it, and cannot be
 * cancelled. If it is refused, the program need never complete the events in its wait list. So
 * those reads may wait only for what their queue waits for anyway, for what is sure to end, or for
 * a proxy of a user event, which flyrec can complete itself.
 */
#pragma once

#include "inproc/tracer/opencl/command.h"
#include "inproc/tracer/opencl/copies.h"

struct read_placement {
    cl_command_queue queue; /* the queue for the reads before the command */
    struct wait_list after; /* what the first read waits for */
    /* Private to reads.c: */
    struct wait_list given;
    cl_event *with_proxies; /* `given`, with a proxy for each unset user event; or NULL */
    struct queue *borrowed; /* the other queue that the reads go into, locked; or NULL */
    bool has_waits, has_joined;
};

/*
 * Both return the event of the last read, with a reference for the caller, or NULL if they queued
 * none. `waits` is the command's own wait list. reads_before() fills in `placement`. Unless the
 * caller `holds` the command until that event, snapshots may join an earlier read (see gather.h).
 */
cl_event reads_before(const struct opencl_command *command, struct wait_list waits, bool holds,
                      struct read_placement *placement);
cl_event reads_after(const struct opencl_command *command, cl_event event,
                     const struct read_placement *placement);

/*
 * Must follow reads_before(), once the runtime has accepted or refused the command. `last` is the
 * event that reads_before() returned. Returns that event, or takes over its reference and returns
 * a later one, since a refusal may need more reads.
 */
cl_event placement_end(struct read_placement *placement, const struct opencl_command *command,
                       cl_event last);
