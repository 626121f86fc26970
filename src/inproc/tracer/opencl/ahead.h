// SPDX-License-Identifier: MIT
/*
 * Finds a safe place for the reads that go ahead of a command.
 *
 * They are queued before the runtime has accepted the command, and cannot be taken back. If it
 * refuses, the program owes nothing to the command's wait list, and need never release what is in
 * it. So the reads may wait only for what their queue waits for anyway, for what is sure to end,
 * or for a proxy of a user event, which flyrec can set itself.
 */
#pragma once

#include "inproc/tracer/opencl/command.h"
#include "inproc/tracer/opencl/copies.h"

struct ahead {
    cl_command_queue queue; /* where the reads go */
    struct wait_list after; /* what the first of them waits for */
    /* Its own: */
    struct wait_list given;
    cl_event *with_proxies; /* `given`, with a proxy for each unset user event; or NULL */
    struct queue *borrowed; /* the other queue that the reads go into, locked; or NULL */
};

/* Returns false if there is no such place. Call ahead_end() in either case. */
bool ahead_begin(struct ahead *ahead, const struct command *command, struct wait_list waits);

/* Once the command has been accepted or refused. */
void ahead_end(struct ahead *ahead, const struct command *command);
