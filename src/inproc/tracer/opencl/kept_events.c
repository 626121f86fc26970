// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/kept_events.h"

#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/opencl/worker.h"

#include <pthread.h>
#include <stdlib.h>

#define KEPT_EVENTS 128

static const struct route *kept_route; /* the first to add an event; other routes add none */
static cl_event kept[2 * KEPT_EVENTS]; /* those of commands, and those of the reads after them */

/* In a child, one of the parent's threads may still hold the lock of an event. */
static void forget_parents_events(void)
{
    memset(kept, 0, sizeof kept);
}

static void replace(size_t index, cl_event event)
{
    /* Pairs with the same exchange in other threads, which also publishes `kept_route`. */
    cl_event old = __atomic_exchange_n(&kept[index], event, __ATOMIC_ACQ_REL);

    if (old)
        REAL(__atomic_load_n(&kept_route, __ATOMIC_RELAXED), clReleaseEvent)(old);
}

void kept_events_add(const struct route *route, cl_event event, uint64_t command, bool is_read)
{
    if (call_context.in_callback)
        return;

    /* Relaxed: it is set once, and replace() publishes it. */
    const struct route *first = __atomic_load_n(&kept_route, __ATOMIC_RELAXED);

    if (UNLIKELY(!first) && __atomic_compare_exchange_n(&kept_route, &first, route, false,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        pthread_atfork(NULL, NULL, forget_parents_events);
    else if (first != route)
        return;
    REAL(route, clRetainEvent)(event);
    replace(command % KEPT_EVENTS + (is_read ? KEPT_EVENTS : 0), event);
}

static void release_all(void)
{
    /* Relaxed: the program orders its commands before it releases their queue. */
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (__atomic_load_n(&kept[i], __ATOMIC_RELAXED))
            replace(i, NULL);
}

static void release_on_worker(struct worker_task *task)
{
    /* Relaxed: the worker's lock has ordered it. */
    struct call_context outer = call_own_begin(__atomic_load_n(&kept_route, __ATOMIC_RELAXED));

    release_all();
    call_context = outer;
    free(task);
}

void kept_events_release(void)
{
    /* Relaxed, as in release_all(). */
    if (!__atomic_load_n(&kept_route, __ATOMIC_RELAXED))
        return;
    if (!call_context.in_callback) {
        release_all();
        return;
    }

    /* The runtime may hold the lock of a kept event while it calls back. */
    struct worker_task *task = worker_start() ? malloc(sizeof *task) : NULL;

    if (task) {
        task->run = release_on_worker;
        worker_add(task);
    }
}
