// SPDX-License-Identifier: MIT
/*
 * What every call that queues a command has in common. A handler calls command_begin(), adds the
 * snapshots it wants, records its event if the call is recorded, and ends with command_run().
 */
#pragma once

#include "inproc/tracer/command.h"
#include "inproc/tracer/opencl/probing.h"
#include "inproc/tracer/opencl/queue.h"
#include "inproc/tracer/values/inspection.h"

#define COMMAND_INLINE_WAITS 16

/* Replaces an argument, such as the kernel, for the real call. `callback` always runs. */
struct substitute {
    struct completion_callback callback;
    void (*install)(struct substitute *substitute);
    /* Returns whether to retry with the original argument. If that works, on_fallback() runs. */
    bool (*restore)(struct substitute *substitute, cl_int status);
    void (*on_fallback)(struct substitute *substitute, cl_int status);
};

struct opencl_command {
    struct call *call;
    cl_command_queue handle;
    struct queue *queue; /* NULL if the handle is not a known queue */
    uint64_t id;
    uint64_t epoch;
    bool has_own_epoch; /* the wait list has an epoch, not just the queue */
    uint16_t flags;     /* enum command_flags */
    uint32_t signature;
    bool synchronise;   /* do not return before the command has ended */
    bool may_need_host; /* it is a hidden dependency (hidden_dependencies.h) */
    bool is_barrier;
    bool is_chained;          /* its queue's `chaining` lock is held */
    bool has_unordered_reads; /* reads precede it in an out-of-order queue */
    struct snapshot *before, *after;
    struct inspection *inspections; /* one per launch; command_run() takes them over */
    size_t digests;                 /* how many events the inspections and trace points will add */
    struct substitute *substitute;  /* or NULL */
    struct probed *probed;          /* or NULL; command_run() takes it over */
    /* Only where the call is recorded: */
    int64_t queue_number;
    uint32_t site;
    struct span waits;
    int64_t inline_waits[COMMAND_INLINE_WAITS];
};

/* The part of the handlers in indexing.c that creates the kernels. */
void on_create_kernel(struct call *call);
void on_create_kernels(struct call *call);

void command_begin(struct opencl_command *command, struct call *call, cl_command_queue queue);

/* Records a command that is neither a launch nor a transfer, if the call is recorded. */
void command_record(const struct opencl_command *command, enum command_kind kind);

/* Whether flyrec may wait for the command: not in a callback, nor behind an unset user event. */
bool command_may_wait(const struct opencl_command *command);

/* Like command_may_wait(), but also needs hidden dependencies to end; waits seconds for that. */
bool command_await_dependencies(const struct opencl_command *command);

/* Under --sync, arranges to wait for the command, or flags it if waiting could deadlock. */
void command_honour_sync(struct opencl_command *command);

/* Watches an event in the command's queue. The watch gets a new reference to the event. */
void command_watch(const struct opencl_command *command, cl_event event,
                   struct watch_subject subject);

/* Releases the event of one of flyrec's reads; only after its end, if it may be cancelled. */
void command_release_event(const struct opencl_command *command, cl_event event);

/* Counts a hidden dependency (see hidden_dependencies.h) until the event has ended. */
void command_add_dependency(const struct opencl_command *command, cl_event event);

/* Queues the reads before, the real command and the reads after, and watches all of them. */
void command_run(struct opencl_command *command);
