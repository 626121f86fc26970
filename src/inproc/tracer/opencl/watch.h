// SPDX-License-Identifier: MIT
/*
 * Watches events, to record the end of a command or of a snapshot's copies.
 *
 * A callback records it at once, so that it is in the trace even if the program hangs or dies next.
 * Unless the runtime is known to allow calls in a callback, that leaves the work to the finisher.
 * But callbacks come late on some runtimes, and never for a failed command on others, so flyrec
 * also looks for itself whenever the program can have learnt that something ended. The first to see
 * it records it.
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
    bool busy; /* it is among the lists that have watches */
    bool in_order;
};

/* Something to do when a command has ended, well or not. */
struct errand {
    void (*at_end)(struct errand *errand);     /* may be in a callback; may be NULL */
    void (*afterwards)(struct errand *errand); /* never is */
    struct errand *next;
};

struct watch_subject {
    const struct route *route;
    cl_event event;            /* the watch takes over one reference */
    struct snapshot *snapshot; /* it takes this over too, or else the next */
    struct errand *errand;     /* if both are NULL, the rest describe a command */
    uint64_t command;          /* or that for which the snapshot or the errand is */
    uint32_t signature;
    uint16_t quirks;
    bool inspects; /* its end may wait for the collector, as that of whole buffers does */
    bool recorded; /* its end gets a `complete` event */
    uint64_t call_start;
    struct device_clock *clock;
    struct probed *probed; /* taken over; or NULL */
};

void watch_start(struct watch_list *list, const struct watch_subject *subject);

/*
 * Returns when all that has ended is recorded, and flyrec's references to it are gone. Its cost
 * grows with the number of queues that have work.
 */
void watch_catch_up(void);

/*
 * The same for one queue, of which the program has learnt that `command` has ended, and for a few
 * others in turn. `list` may be NULL.
 */
void watch_catch_up_with(struct watch_list *list, uint64_t command);

/*
 * Keeps other threads from looking for ends, and so from releasing events, until watch_resume().
 * Returns what that is to be given.
 */
bool watch_pause(void);
void watch_resume(bool was_paused);

/* The part of those which needs no question to the runtime. */
void watch_run_errands(void);

/* How many references the watches have to the event. */
unsigned watch_references(cl_event event);
