// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/own_waits.h"

#include "inproc/tracer/bounded_wait.h"

struct awaited {
    const struct route *route;
    cl_event event;
};

void own_flush(const struct route *route, cl_command_queue handle, struct queue *queue)
{
    /* There a flush would be a wait for the whole queue, and a wait needs none. */
    if (queue->quirks & QUIRK_RUNS_IN_CALLER)
        return;
    /* Relaxed, like the load below: the runtime's lock on the queue orders them. */
    __atomic_store_n(&queue->flushed_by_flyrec, true, __ATOMIC_RELAXED);
    REAL(route, clFlush)(handle);
}

static cl_int status_of(const struct route *route, cl_event event)
{
    cl_int status = CL_COMPLETE;

    (void)REAL(route, clGetEventInfo)(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                                      &status, NULL);
    return status;
}

static bool has_ended(const void *subject)
{
    const struct awaited *awaited = subject;

    return status_of(awaited->route, awaited->event) <= CL_COMPLETE;
}

bool own_has_failed(const struct route *route, unsigned quirks, cl_event event)
{
    return !(quirks & QUIRK_LOCKS_EVENTS) && status_of(route, event) < CL_COMPLETE;
}

bool own_has_ended(const struct route *route, unsigned quirks, cl_event event)
{
    return !(quirks & QUIRK_LOCKS_EVENTS) && has_ended(&(struct awaited){route, event});
}

bool own_wait(const struct route *route, unsigned quirks, cl_event event)
{
    static struct bounded_wait patience = {.limit_ns = 10 * NS_PER_SECOND};
    struct awaited awaited = {route, event};

    /* QUIRK_LOCKS_EVENTS does no harm here, since a read that has begun waits for nothing. */
    if (!(quirks & QUIRK_RUNS_IN_CALLER))
        return bounded_wait_until(&patience, has_ended, &awaited);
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
