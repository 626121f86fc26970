// SPDX-License-Identifier: MIT
/*
 * Watches events, to record the end of a command or of a snapshot's reads.
 *
 * An event callback records the end at once, so that it is in the trace even if the program hangs
 * or dies next. Unless the runtime is known to allow calls in a callback, the work is passed to the
 * worker thread. Callbacks come late on some runtimes, and never for a failed command on others, so
 * flyrec also polls whenever the program can have learnt of an end. The first to see it records it.
 */
#pragma once

#include "inproc/tracer/device_clock.h"
#include "inproc/tracer/opencl/quirks.h"
#include "inproc/tracer/values/snapshot.h"

struct probed;
struct watch;

/* One queue's watches, oldest first. All zero is empty. */
struct watch_list {
    struct watch *first, *last;
    struct watch_list *next_busy;
    bool busy; /* it is linked by `next_busy` into the lists that have watches */
    bool in_order;
};

/* Runs when a command has ended, with or without an error. */
struct completion_callback {
    /* Optional; may run in an event callback. */
    void (*at_end)(struct completion_callback *callback);
    void (*deferred)(struct completion_callback *callback); /* runs later, outside callbacks */
    struct completion_callback *next;
};

/* A `deferred` function that only frees the callback. */
void completion_callback_free(struct completion_callback *callback);

struct watch_subject {
    const struct route *route;
    cl_event event;                       /* the watch takes over one reference */
    struct snapshot *snapshot;            /* finished at the end; or NULL */
    struct completion_callback *callback; /* or NULL; with neither, the event is a command's own */
    uint64_t command;                     /* the id of the command that the event belongs to */
    uint32_t signature;
    uint16_t quirks;
    bool inspects; /* finishing records whole buffers, and may wait for the collector */
    bool recorded; /* record a `complete` event at the end */
    uint64_t call_start;
    struct device_clock *clock;
    struct probed *probed; /* taken over; or NULL */
};

void watch_start(struct watch_list *list, const struct watch_subject *subject);

/*
 * Polls all queues, records every end that it finds, and releases those events. The cost grows with
 * the number of queues that have work.
 */
void watch_catch_up(void);

/*
 * Like watch_catch_up(), but polls only `list`, which may be NULL, and a few others in turn. The
 * program has learnt that the command with the id `command` has ended.
 */
void watch_catch_up_with(struct watch_list *list, uint64_t command);

/* Keeps other threads from polling and releasing events. Give watch_resume() the result. */
bool watch_pause(void);
void watch_resume(bool was_paused);

/* Runs the `deferred` functions that are due, without polling. Does nothing in a callback. */
void watch_run_deferred(void);

/* How many references the watches have to the event. */
unsigned watch_references(cl_event event);
