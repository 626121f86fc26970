// SPDX-License-Identifier: MIT
/* Launches an instrumented kernel in place of the program's, and collects its records. */
#include "inproc/tracer/opencl/own_waits.h"
#include "inproc/tracer/opencl/record_sink.h"
#include "inproc/tracer/points.h"

#include <stdlib.h>
#include <unistd.h>

#define MAX_LANES 16
#define TIMEOUT_NS (10 * NS_PER_SECOND)

struct instrumented_launch {
    struct substitute substitute;
    struct instrumented_program *program;
    struct instrumented_kernel *kernel; /* only until the call has been made */
    cl_kernel *slot, original;
    struct record_sink *sink; /* NULL if no records are wanted */
    struct sink_buffer *buffer;
    uint32_t scope[FLYREC_SCOPE_WORDS];
    bool is_awaited;
};

static bool restore(struct substitute *substitute, cl_int status)
{
    struct instrumented_launch *launch = (struct instrumented_launch *)substitute;

    *launch->slot = launch->original;
    pthread_mutex_unlock(&launch->kernel->lock);
    /* Trace points take registers, so the instrumented kernel may fail where the original fits. */
    return status == CL_OUT_OF_RESOURCES || status == CL_INVALID_WORK_GROUP_SIZE ||
           status == CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

static void note_retry(struct substitute *substitute, cl_int status)
{
    points_note_off(
        ((struct instrumented_launch *)substitute)->program->hash, INSTRUMENTATION_FAILED,
        "with them, the runtime refuses a launch with error %d; try smaller work-groups", status);
}

static void at_end(struct completion_callback *callback)
{
    struct instrumented_launch *launch = (struct instrumented_launch *)callback;

    if (!launch->sink || launch->sink->transport != TRANSPORT_COMCH)
        return;
    if (launch->sink->relay)
        relay_flush(launch->sink->relay);
    device_buffer_end_launch(launch->sink->device_buffer, launch->scope, launch->is_awaited);
}

static void deferred(struct completion_callback *callback)
{
    struct instrumented_launch *launch = (struct instrumented_launch *)callback;
    struct call_context outer = call_own_begin(launch->program->route);

    if (launch->sink && launch->sink->transport == TRANSPORT_DBUF) {
        sink_return_buffer(launch->program, launch->sink, launch->buffer);
        device_buffer_end_launch(launch->sink->device_buffer, launch->scope, launch->is_awaited);
    }
    instrumented_release(launch->program);
    free(launch);
    call_context = outer;
}

/* If all buffers are in use, waits for a launch to end, unless waiting could deadlock. */
static struct sink_buffer *take_buffer(const struct opencl_command *command,
                                       struct instrumented_program *program,
                                       struct record_sink *sink)
{
    static bool has_timed_out; /* relaxed: an old value only costs time */
    struct sink_buffer *buffer = sink_take_buffer(program, sink);

    for (uint64_t start = clock_now(); !buffer && command_may_wait(command); usleep(50)) {
        if (command->queue->quirks & QUIRK_RUNS_IN_CALLER)
            REAL(program->route, clFlush)(command->handle);
        else
            own_flush(program->route, command->handle, command->queue);
        watch_catch_up();
        buffer = sink_take_buffer(program, sink);
        if (buffer || __atomic_load_n(&has_timed_out, __ATOMIC_RELAXED) ||
            clock_now() - start > TIMEOUT_NS)
            break;
    }
    __atomic_store_n(&has_timed_out, !buffer, __ATOMIC_RELAXED);
    if (!buffer)
        session_warn((int64_t)command->id,
                     "this launch runs without trace points: DBUF has no buffer free for it");
    return buffer;
}

static void set_added_arguments(const struct instrumented_launch *launch)
{
    const struct route *route = launch->program->route;
    const struct instrumented_kernel *kernel = launch->kernel;

    if (launch->sink && launch->sink->relay)
        (void)REAL(route, clSetKernelArgSVMPointer)(kernel->handle, kernel->first_added,
                                                    launch->sink->svm);
    else
        (void)REAL(route, clSetKernelArg)(kernel->handle, kernel->first_added, sizeof(cl_mem),
                                          launch->sink ? &launch->buffer->handle : NULL);
    (void)REAL(route, clSetKernelArg)(kernel->handle, kernel->first_added + 1, sizeof launch->scope,
                                      launch->scope);
}

static void install(struct substitute *substitute)
{
    struct instrumented_launch *launch = (struct instrumented_launch *)substitute;

    pthread_mutex_lock(&launch->kernel->lock);
    if (launch->kernel->has_points)
        set_added_arguments(launch);
    *launch->slot = launch->kernel->handle;
}

/* How many work-items can write at once: on a CPU, one vector for each thread. 0 if too many. */
static uint32_t most_writers(const struct record_sink *sink)
{
    uint64_t writers = (uint64_t)sink->device->compute_units * MAX_LANES;

    return sink->device->is_cpu && writers <= sink->device_buffer->records.slots / 16
               ? (uint32_t)writers
               : 0;
}

/* The instrumented kernel runs even if no records are wanted: it has the program's globals. */
void instrumented_launch_prepare(struct opencl_command *command,
                                 struct instrumented_kernel *instrumented, cl_kernel *kernel,
                                 const struct signature *signature, uint64_t number)
{
    const struct device *device = command->queue ? command->queue->device : NULL;
    struct instrumented_launch *launch = device ? malloc(sizeof *launch) : NULL;

    if (!launch)
        return;
    watch_run_deferred();
    *launch = (struct instrumented_launch){
        .substitute = {.callback = {.at_end = at_end, .deferred = deferred},
                       .install = install,
                       .restore = restore,
                       .on_fallback = note_retry},
        .program = instrumented_hold(instrumented->program),
        .kernel = instrumented,
        .slot = kernel,
        .original = *kernel};

    struct record_sink *sink = instrumented->has_points && device->choice.is_wanted &&
                                       points_are_wanted_of(signature, number)
                                   ? sink_of(instrumented->program, device)
                                   : NULL;

    launch->buffer = sink ? take_buffer(command, instrumented->program, sink) : NULL;
    if (launch->buffer) {
        launch->sink = sink;
        launch->is_awaited = command->call->recorded;
        points_scope_init(launch->scope, &sink->device_buffer->records, command->id, signature,
                          number);
        launch->scope[FLYREC_SCOPE_WRITERS] = most_writers(sink);
        device_buffer_begin(sink->device_buffer);
        command->digests += launch->is_awaited;
    }

    command->substitute = &launch->substitute;
}
