// SPDX-License-Identifier: MIT
/* Command queues. flyrec turns profiling on in all of them, and keeps that from the program. */
#pragma once

#include "inproc/tracer/opencl/platform.h"
#include "inproc/tracer/opencl/watch.h"

#include <pthread.h>

#define QUEUE_MAX_PROPERTIES 32

struct queue {
    struct device *device;
    unsigned quirks;
    bool out_of_order;
    bool flushed_by_flyrec;
    bool profiled;                                        /* by the program's own wish */
    bool forced;                                          /* profiled by flyrec's alone */
    cl_queue_properties properties[QUEUE_MAX_PROPERTIES]; /* the program's list */
    size_t properties_size;
    uint64_t gate; /* see gates.h; under the session lock, like the next four */
    uint64_t gated_calls_begun, gated_calls_ended;
    uint64_t newest_command;
    bool orders_next; /* since the last clFinish it has had a command that the next must follow */
    pthread_mutex_t chaining; /* keeps other threads from between a command and its copies */
    struct watch_list watches;
};

uint64_t queue_gate(const struct queue *queue);

/*
 * Adds the gate of a command's wait list to the queue's, and returns that. Call it before the
 * command is queued, so that no thread gets behind the command without seeing its gate; and if
 * `gate` is not 0, call queue_end_gated_call() afterwards.
 */
uint64_t queue_begin_call(struct queue *queue, uint64_t gate);
void queue_end_gated_call(struct queue *queue);

/* Where the session copies: says that the command is about to be queued. */
void queue_note_command(struct queue *queue, uint64_t command, bool is_barrier);
uint64_t queue_newest_command(const struct queue *queue);
bool queue_orders_next(const struct queue *queue);

struct queue_mark {
    uint64_t gated_calls_ended, newest_command;
};

/* A queue that has been finished is behind nothing, unless a thread has added to it since the mark.
 */
struct queue_mark queue_mark(const struct queue *queue);
void queue_finished(struct queue *queue, struct queue_mark mark);

/* Whether the process has had two queues, or one without order, so that kernels can run together.
 */
bool queues_may_overlap(void);
