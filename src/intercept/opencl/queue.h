// SPDX-License-Identifier: MIT
/* Command queues. flyrec turns profiling on in all of them, and keeps that from the program. */
#pragma once

#include "intercept/opencl/platform.h"
#include "intercept/opencl/watch.h"

#include <pthread.h>

#define QUEUE_MAX_PROPERTIES 32

struct queue {
    struct device *device;
    bool out_of_order;
    bool profiled;                                        /* by the program's own wish */
    bool forced;                                          /* profiled by flyrec's alone */
    cl_queue_properties properties[QUEUE_MAX_PROPERTIES]; /* the program's list */
    size_t properties_size;
    uint64_t gate; /* see events.h; under the session lock, like the next two */
    uint64_t gated_calls_begun, gated_calls_ended;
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

/* A queue that has been finished has no gate, unless a thread has added one since the mark. */
uint64_t queue_mark(const struct queue *queue);
void queue_finished(struct queue *queue, uint64_t mark);
