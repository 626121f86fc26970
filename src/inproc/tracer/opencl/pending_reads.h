// SPDX-License-Identifier: MIT
/*
 * Tracks flyrec's unfinished reads of memory that the program can free.
 *
 * A runtime keeps an ordinary buffer alive while a command needs it. It cannot do so for SVM, or
 * for the host memory behind CL_MEM_USE_HOST_PTR. A program may free such memory early without
 * harm, if its own command does not touch it, but flyrec's read would then crash.
 */
#pragma once

#include "inproc/tracer/opencl/command.h"

/* Notes that `memory` is read until `event` has ended. It does nothing for an ordinary buffer. */
void pending_read_add(const struct opencl_command *command, const struct memory *memory,
                      cl_event event);

/* Before the last release of a buffer on host memory: waits for the reads of that memory. */
void pending_reads_await(struct span memory);

enum pending_read_state {
    READS_NONE,
    READS_PENDING,
    READS_PENDING_WITH_COMMAND, /* a command of the program's that uses the memory is pending too */
};

enum pending_read_state pending_reads_of(struct span memory);

/* Calls `release(context, memory.data)`, at once or else when the reads have ended. */
void pending_reads_defer_free(const struct route *route, clSVMFree_real *release,
                              cl_context context, struct span memory);

/* Says that the runtime has refused the command for which the reads were queued. */
void pending_reads_note_refusal(uint64_t command);
