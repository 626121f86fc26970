// SPDX-License-Identifier: MIT
/*
 * Watches events, to record the end of a command or of a snapshot's copies.
 *
 * A callback records it at once, so that it is in the trace even if the program hangs or dies next.
 * But callbacks come late on some runtimes, and never for a failed command on others, so flyrec
 * also looks for itself whenever the program can have learnt that something ended. The first to see
 * it records it.
 */
#pragma once

#include "intercept/device_clock.h"
#include "intercept/opencl/routes.h"
#include "intercept/snapshot.h"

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
    void (*at_end)(struct errand *errand);     /* may be in a callback */
    void (*afterwards)(struct errand *errand); /* never is */
    struct errand *next;
};

struct watch_subject {
    const struct route *route;
    cl_event event;            /* the watch takes over one reference */
    struct snapshot *snapshot; /* it takes this over too, or else the next */
    struct errand *errand;     /* if both are NULL, the rest describe a command */
    uint64_t command;
    uint32_t signature;
    bool inspects; /* its end may wait for the collector, as that of whole buffers does */
    bool recorded; /* its end is to be */
    uint64_t call_start;
    struct device_clock *clock;
    struct probed *probed; /* taken over; or NULL */
};

void watch_start(struct watch_list *list, const struct watch_subject *subject);

/* Returns when all that has ended is recorded, and flyrec's references to it are gone. */
void watch_catch_up(void);

/* The part of that which needs no question to the runtime. */
void watch_run_errands(void);

/* Whether a watch has a reference to the event. */
bool watch_holds(cl_event event);
