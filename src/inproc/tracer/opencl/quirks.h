// SPDX-License-Identifier: MIT
/*
 * How a runtime differs from what flyrec otherwise assumes. An unknown runtime is assumed to follow
 * the specification, except that no call at all is safe inside an event's callback.
 */
#pragma once

#include "inproc/tracer/opencl/routes.h"

enum quirk {
    /* A callback may query and release its own event. */
    QUIRK_CALLS_IN_CALLBACKS = 1 << 0,
    /* Commands run inside the call that flushes them or waits for them, on the caller's thread. */
    QUIRK_RUNS_IN_CALLER = 1 << 1,
    /*
     * A query of an event blocks while its command runs. A command that has run may stay
     * CL_SUBMITTED after a later one is complete.
     */
    QUIRK_LOCKS_EVENTS = 1 << 2,
    /* clFinish, or a blocking call, does not wait for a command that was flushed already. */
    QUIRK_FORGETS_FLUSHED = 1 << 3,
    /* Events have times whether the queue asks for them or not. */
    QUIRK_ALWAYS_PROFILES = 1 << 4,
    /* A linked program has argument names only if the linker is given the option too. */
    QUIRK_LINKS_ARGUMENT_INFO = 1 << 5,
    /* Commands that were flushed together get their callbacks only when all of them have run. */
    QUIRK_ENDS_BY_FLUSH = 1 << 6,
    /*
     * A failure does not propagate within an in-order queue, even through a wait list. A command
     * that inherits a failure from two events is freed twice.
     */
    QUIRK_LOSES_FAILURES = 1 << 7,
    /* On a CPU, a buffer stays at the address that a native kernel is given, until it is freed. */
    QUIRK_KEEPS_ADDRESSES = 1 << 8,
    /*
     * The thread that ends a command frees its event, and so contends for malloc's lock with the
     * thread that queues the next. An event that has ended holds nothing but its queue.
     */
    QUIRK_FREES_UNDER_CONTENTION = 1 << 9,
};

/* A set of enum quirk. The handle must be valid. */
unsigned quirks_of_device(const struct route *route, cl_device_id device);
unsigned quirks_of_queue(const struct route *route, cl_command_queue queue);
