// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/twin_launch.h"

#include "inproc/tracer/opencl/own_waits.h"
#include "inproc/tracer/opencl/port.h"
#include "inproc/tracer/points.h"

#include <stdlib.h>
#include <unistd.h>

#define MAX_LANES 16
#define PATIENCE_NS (10 * NS_PER_SECOND)

struct twin_launch {
    struct substitute substitute;
    struct twin *twin;
    struct twin_kernel *kernel; /* only until the call has been made */
    cl_kernel *slot, original;
    struct port *port; /* NULL if no records are wanted */
    struct port_buffer *buffer;
    uint32_t scope[FLYREC_SCOPE_WORDS];
    bool is_awaited;
};

static bool put_back(struct substitute *substitute, cl_int status)
{
    struct twin_launch *launch = (struct twin_launch *)substitute;

    *launch->slot = launch->original;
    pthread_mutex_unlock(&launch->kernel->lock);
    /* Trace points take registers, so the twin may not fit where the original does. */
    return status == CL_OUT_OF_RESOURCES || status == CL_INVALID_WORK_GROUP_SIZE ||
           status == CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

static void note_retry(struct substitute *substitute, cl_int status)
{
    points_note_off(
        ((struct twin_launch *)substitute)->twin->hash, INSTRUMENTATION_FAILED,
        "with them, the runtime refuses a launch with error %d; try smaller work-groups", status);
}

static void at_end(struct errand *errand)
{
    struct twin_launch *launch = (struct twin_launch *)errand;

    if (!launch->port || launch->port->transport != TRANSPORT_COMCH)
        return;
    if (launch->port->relay)
        relay_flush(launch->port->relay);
    device_buffer_end_launch(launch->port->device_buffer, launch->scope, launch->is_awaited);
}

static void afterwards(struct errand *errand)
{
    struct twin_launch *launch = (struct twin_launch *)errand;
    struct call_context outer = call_own_begin(launch->twin->route);

    if (launch->port && launch->port->transport == TRANSPORT_DBUF) {
        port_give_back(launch->twin, launch->port, launch->buffer);
        device_buffer_end_launch(launch->port->device_buffer, launch->scope, launch->is_awaited);
    }
    twin_release(launch->twin);
    free(launch);
    call_context = outer;
}

/* With all buffers in use, it waits for a launch to end, unless that may wait for the program. */
static struct port_buffer *take_buffer(const struct command *command, struct twin *twin,
                                       struct port *port)
{
    static bool has_waited_in_vain; /* relaxed: an old value only costs time */
    struct port_buffer *buffer = port_take(twin, port);

    for (uint64_t start = clock_now(); !buffer && command_may_wait(command); usleep(50)) {
        if (command->queue->quirks & QUIRK_RUNS_IN_CALLER)
            REAL(twin->route, clFlush)(command->handle);
        else
            own_flush(twin->route, command->handle, command->queue);
        watch_catch_up();
        buffer = port_take(twin, port);
        if (buffer || __atomic_load_n(&has_waited_in_vain, __ATOMIC_RELAXED) ||
            clock_now() - start > PATIENCE_NS)
            break;
    }
    __atomic_store_n(&has_waited_in_vain, !buffer, __ATOMIC_RELAXED);
    if (!buffer)
        session_warn((int64_t)command->id,
                     "this launch runs without trace points: DBUF has no buffer free for it");
    return buffer;
}

static void set_added_arguments(const struct twin_launch *launch)
{
    const struct route *route = launch->twin->route;
    const struct twin_kernel *kernel = launch->kernel;

    if (launch->port && launch->port->relay)
        (void)REAL(route, clSetKernelArgSVMPointer)(kernel->handle, kernel->first_added,
                                                    launch->port->svm);
    else
        (void)REAL(route, clSetKernelArg)(kernel->handle, kernel->first_added, sizeof(cl_mem),
                                          launch->port ? &launch->buffer->handle : NULL);
    (void)REAL(route, clSetKernelArg)(kernel->handle, kernel->first_added + 1, sizeof launch->scope,
                                      launch->scope);
}

static void put_in(struct substitute *substitute)
{
    struct twin_launch *launch = (struct twin_launch *)substitute;

    pthread_mutex_lock(&launch->kernel->lock);
    if (launch->kernel->has_points)
        set_added_arguments(launch);
    *launch->slot = launch->kernel->handle;
}

/* A processor runs one vector of work-items at a time on each of its threads. */
static uint32_t most_writers(const struct port *port)
{
    uint64_t writers = (uint64_t)port->device->compute_units * MAX_LANES;

    return port->device->is_cpu && writers <= port->device_buffer->records.slots / 16
               ? (uint32_t)writers
               : 0;
}

/* The twin runs even where nothing is wanted of it, since it has the program's global variables. */
void twin_launch_prepare(struct command *command, struct twin_kernel *twin, cl_kernel *kernel,
                         const struct signature *signature, uint64_t number)
{
    const struct device *device = command->queue ? command->queue->device : NULL;
    struct twin_launch *launch = device ? malloc(sizeof *launch) : NULL;

    if (!launch)
        return;
    watch_run_errands();
    *launch = (struct twin_launch){{{at_end, afterwards}, put_in, put_back, note_retry},
                                   twin_hold(twin->twin),
                                   twin,
                                   kernel,
                                   *kernel};

    struct port *port =
        twin->has_points && device->is_wanted && points_are_wanted_of(signature, number)
            ? port_of(twin->twin, device)
            : NULL;

    launch->buffer = port ? take_buffer(command, twin->twin, port) : NULL;
    if (launch->buffer) {
        launch->port = port;
        launch->is_awaited = command->call->recorded;
        points_scope_init(launch->scope, &port->device_buffer->records, command->id, signature,
                          number);
        launch->scope[FLYREC_SCOPE_WRITERS] = most_writers(port);
        device_buffer_begin(port->device_buffer);
        command->digests += launch->is_awaited;
    }

    command->substitute = &launch->substitute;
}
