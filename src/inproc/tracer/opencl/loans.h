// SPDX-License-Identifier: MIT
/*
 * flyrec's pending reads of memory that the program can take away.
 *
 * A runtime keeps an ordinary buffer alive for as long as a command needs it. It cannot do that for
 * shared virtual memory, or for the host memory behind CL_MEM_USE_HOST_PTR. A program may free
 * those early and come to no harm, since its own command does not touch them. flyrec's read would.
 */
#pragma once

#include "inproc/tracer/opencl/command.h"

/* Notes that `memory` is read until `event` has ended. It does nothing for an ordinary buffer. */
void loan_begin(const struct command *command, const struct memory *memory, cl_event event);

/* Before the last release of a buffer on host memory: waits for the reads of that memory. */
void loans_await(struct span memory);

enum loan_state {
    LOANS_NONE,
    LOANS_PENDING,
    LOANS_PENDING_WITH_COMMAND, /* so is a command of the program's that uses the memory */
};

enum loan_state loans_of(struct span memory);

/* Calls `release(context, memory.data)`, at once or else when the reads have ended. */
void loans_free_afterwards(const struct route *route, clSVMFree_real *release, cl_context context,
                           struct span memory);

/* Says that the runtime has refused the command for which the reads were queued. */
void loans_note_refusal(uint64_t command);
