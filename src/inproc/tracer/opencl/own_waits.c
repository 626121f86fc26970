// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/own_waits.h"

#include "inproc/tracer/bounded_wait.h"
#include "inproc/tracer/opencl/idle.h"

struct awaited {
    const struct route *route;
    cl_event event;
};

void own_flush(const struct route *route, cl_command_queue handle, struct queue *queue)
{
    /* On such a runtime a flush would run the whole queue, and a wait needs no flush. */
    if (queue->quirks & QUIRK_RUNS_IN_CALLER)
        return;
    /* What is flushed here may outlast the visit, and then only own_complete_finish() awaits it. */
    if ((queue->quirks & QUIRK_FORGETS_FLUSHED) && session_is_standby)
        idle_follow_finishes();
    /* Relaxed, as in own_complete_finish(): the runtime's lock on the queue orders the two. */
    __atomic_store_n(&queue->flushed_by_flyrec, true, __ATOMIC_RELAXED);
    REAL(route, clFlush)(handle);
}

static bool has_ended(const void *subject)
{
    const struct awaited *awaited = subject;

    return event_status(awaited->route, awaited->event, CL_COMPLETE) <= CL_COMPLETE;
}

bool own_has_failed(const struct route *route, unsigned quirks, cl_event event)
{
    return !(quirks & QUIRK_LOCKS_EVENTS) && event_status(route, event, CL_COMPLETE) < CL_COMPLETE;
}

bool own_has_ended(const struct route *route, unsigned quirks, cl_event event)
{
    return !(quirks & QUIRK_LOCKS_EVENTS) && has_ended(&(struct awaited){route, event});
}

bool own_wait(const struct route *route, unsigned quirks, cl_event event)
{
    static struct bounded_wait wait = {.limit_ns = 10 * NS_PER_SECOND};
    struct awaited awaited = {route, event};

    /* QUIRK_LOCKS_EVENTS does no harm here, since a read that has begun waits for nothing. */
    if (!(quirks & QUIRK_RUNS_IN_CALLER))
        return bounded_wait_until(&wait, has_ended, &awaited);
    REAL(route, clWaitForEvents)(1, &event);
    return true;
}

void own_complete_finish(const struct route *route, cl_command_queue handle, struct queue *queue)
{
    cl_event marker;

    if (!(queue->quirks & QUIRK_FORGETS_FLUSHED) ||
        !__atomic_load_n(&queue->flushed_by_flyrec, __ATOMIC_RELAXED) ||
        REAL(route, clEnqueueMarkerWithWaitList)(handle, 0, NULL, &marker) != CL_SUCCESS)
        return;
    REAL(route, clWaitForEvents)(1, &marker);
    REAL(route, clReleaseEvent)(marker);
}
