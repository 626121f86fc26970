// SPDX-License-Identifier: MIT
/* Command queues. A recording turns profiling on in all of them, and hides that from the
 * program. */
#pragma once

#include "inproc/tracer/opencl/gather.h"
#include "inproc/tracer/opencl/platform.h"
#include "inproc/tracer/opencl/watch.h"

#include <pthread.h>

#define QUEUE_MAX_PROPERTIES 32

struct queue {
    struct device *device;
    unsigned quirks;
    bool out_of_order;
    bool flushed_by_flyrec;
    bool profiled;                                        /* the program asked for profiling */
    bool forced;                                          /* only flyrec asked for it */
    cl_queue_properties properties[QUEUE_MAX_PROPERTIES]; /* the program's list */
    size_t properties_size;
    uint64_t epoch; /* see user_event_epoch.h; it and the next four are under the session lock */
    uint64_t blocked_calls_begun, blocked_calls_ended;
    uint64_t newest_command;
    /* Since the last clFinish, a command was queued that later ones must follow. */
    bool orders_next;
    uint32_t changes; /* `session_changes` when those were last right */
    /* Held while a command and its reads are queued, to keep them together. */
    pthread_mutex_t chaining;
    struct queue_gathers gathering;
    struct watch_list watches;
};

/* Whether flyrec turns profiling on. That slows the device, so in an idle program it does so only
 * with FLYREC_DEVICE_TIMES=1. */
bool queues_get_profiling(void);

/* Whether some queue has no profiling, and so its commands no device times. */
bool queues_lack_profiling(void);

uint64_t queue_epoch(struct queue *queue);

/*
 * Merges the epoch of a command's wait list into the queue's, and returns the result. Call it
 * before the enqueue, so that no thread queues behind the command without seeing its epoch. If
 * `epoch` is not 0, call queue_end_blocked_call() afterwards.
 */
uint64_t queue_begin_call(struct queue *queue, uint64_t epoch);
void queue_end_blocked_call(struct queue *queue);

/* If `session_reads_back`: notes that the command is about to be queued. */
void queue_note_command(struct queue *queue, uint64_t command, bool is_barrier);
uint64_t queue_newest_command(struct queue *queue);
bool queue_orders_next(struct queue *queue);

struct queue_mark {
    uint64_t blocked_calls_ended, newest_command;
};

/* Call these around clFinish, which unblocks the queue unless a thread added to it meanwhile. */
struct queue_mark queue_mark(struct queue *queue);
void queue_finished(struct queue *queue, struct queue_mark mark);

/* Whether kernels can run concurrently: the process has had two queues, or an out-of-order one. */
bool queues_may_overlap(void);
