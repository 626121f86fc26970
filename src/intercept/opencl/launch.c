// SPDX-License-Identifier: MIT
/* Launches: directly, and through command buffers. */
#include "intercept/opencl/command.h"

#include <stdlib.h>

#define INLINE_ARGUMENT_BYTES 1024

struct geometry {
    cl_uint dimensions;
    const size_t *offset, *global, *local;
};

/* A launch as it was put into a command buffer. */
struct held_launch {
    const struct signature *signature;
    struct span arguments;
    size_t sizes[3][3];
    size_t lengths[3]; /* in bytes, of each of those: offset, global, local */
};

struct batch {
    cl_command_queue queue;
    struct held_launch *launches;
    size_t count;
};

static struct span sizes_of(const size_t *sizes, cl_uint dimensions)
{
    return (struct span){sizes, sizes ? min_u64(dimensions, 3) * sizeof *sizes : 0};
}

/* On the heap. */
static struct span encode_arguments(const struct kernel *kernel)
{
    size_t size = kernel_encode_arguments(kernel, NULL, 0);
    void *buffer = size ? malloc(size) : NULL;

    /* Another thread may have released a buffer meanwhile, which changes the size. */
    if (!buffer || kernel_encode_arguments(kernel, buffer, size) != size)
        size = 0;
    return (struct span){buffer, size};
}

static void record_launch(const struct command *command, const struct kernel *kernel,
                          uint64_t number, const struct geometry *geometry)
{
    uint8_t arguments[INLINE_ARGUMENT_BYTES];
    struct launch_event event = {
        COMMAND_FIELDS_OF(command),
        .number = number,
        .signature = kernel->signature->id,
        .global = sizes_of(geometry->global, geometry->dimensions),
        .local = sizes_of(geometry->local, geometry->dimensions),
        .offset = sizes_of(geometry->offset, geometry->dimensions),
        .kernel = string_span(kernel->signature->name),
        .arguments = {arguments, kernel_encode_arguments(kernel, arguments, sizeof arguments)},
    };

    if (event.arguments.size > sizeof arguments)
        event.arguments = encode_arguments(kernel);

    RECORD_FREQUENT(launch, command->call->start, &event);
    if (event.arguments.data != arguments)
        free((void *)event.arguments.data);
}

/* Returns whether all are set. */
static bool check_arguments(const struct command *command, const struct kernel *kernel)
{
    const struct signature *signature = kernel->signature;
    bool all_set = true;

    for (size_t i = 0; i < signature->count; i++) {
        const struct argument_value *value = &kernel->values[i];

        all_set &= value->kind != ARGUMENT_UNSET;
        if (value->kind == ARGUMENT_UNSET)
            session_warn((int64_t)command->id, "argument %zu (%s) of %s is unset", i,
                         signature->parameters[i].name, signature->name);
        else if (value->kind == ARGUMENT_MEMORY && !argument_live_memory(value))
            session_warn((int64_t)command->id, "argument %zu (%s) of %s has been released", i,
                         signature->parameters[i].name, signature->name);
    }
    return all_set;
}

/* Whether the runtime has any reason in the geometry to refuse the launch. */
static bool is_doubtful(const struct command *command, cl_kernel kernel,
                        const struct geometry *geometry)
{
    clGetKernelWorkGroupInfo_real *ask = REAL(command->call->route, clGetKernelWorkGroupInfo);
    const struct device *device = command->queue->device;
    size_t most = 0, required[3] = {0}, items = 1;

    if (!device || geometry->dimensions < 1 || geometry->dimensions > 3 || !geometry->global ||
        ask(kernel, device->handle, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL) ||
        ask(kernel, device->handle, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required, required,
            NULL))
        return true;
    for (size_t i = 0; i < geometry->dimensions; i++) {
        size_t global = geometry->global[i], local = geometry->local ? geometry->local[i] : 1;

        if (!global || !local || global % local != 0 || (required[i] && local != required[i]) ||
            (geometry->offset && geometry->offset[i] > SIZE_MAX - global) ||
            __builtin_mul_overflow(items, local, &items))
            return true;
    }
    return items > most;
}

/*
 * A copy cannot be taken back: behind a user event, that of a refused launch would block the
 * queue.
 */
static void plan_snapshots(struct command *command, cl_kernel handle, const struct kernel *kernel,
                           const struct geometry *geometry)
{
    if (!session_settings.values || !command->queue)
        return;
    if (command_may_wait(command) || !is_doubtful(command, handle, geometry))
        command->before = snapshot_of_launch(kernel, command->id, MOMENT_BEFORE);
    command->after = snapshot_of_launch(kernel, command->id, MOMENT_AFTER);
}

static void launch(struct call *call, cl_command_queue queue, cl_kernel handle,
                   const struct geometry *geometry)
{
    const struct kernel *kernel = object_state(KIND_KERNEL, handle);
    const struct signature *signature = kernel ? kernel->signature : NULL;
    uint64_t number = signature ? signature_count_launch(signature) : 0;
    struct command command;

    if (!signature || selection_has_launch(&session_settings, signature->name, number))
        call_enter(call);
    command_begin(&command, call, queue);
    command_honour_sync(&command);
    if (signature && call->recorded) {
        command.signature = signature->id;
        if (check_arguments(&command, kernel))
            plan_snapshots(&command, handle, kernel, geometry);
        record_launch(&command, kernel, number, geometry);
    } else {
        command_record(&command, COMMAND_OTHER);
    }
    command_run(&command);
    if (signature && call->status != CL_SUCCESS)
        signature_uncount_launch(signature, number);
}

void on_launch(struct call *call)
{
    const struct clEnqueueNDRangeKernel_args *args = call->args;

    launch(call, args->command_queue, args->kernel,
           &(struct geometry){args->work_dim, args->global_work_offset, args->global_work_size,
                              args->local_work_size});
}

void on_task(struct call *call)
{
    const struct clEnqueueTask_args *args = call->args;
    static const size_t one = 1;

    launch(call, args->command_queue, args->kernel, &(struct geometry){1, NULL, &one, &one});
}

void on_native_kernel(struct call *call)
{
    if (!selection_limits_launches(&session_settings))
        call_enter(call);
    on_enqueue(call);
}

void on_create_batch(struct call *call)
{
    call_forward(call);

    struct batch *batch = object_claim_state(call->created, sizeof *batch);

    if (!batch)
        return;
    while (batch->count)
        free((void *)batch->launches[--batch->count].arguments.data);
    batch->queue = ARGS(call, clCreateCommandBufferKHR)->queues[0];
}

void on_batch_launch(struct call *call)
{
    const struct clCommandNDRangeKernelKHR_args *args = call->args;
    struct batch *batch = object_state(KIND_BATCH, args->command_buffer);
    const struct kernel *kernel = object_state(KIND_KERNEL, args->kernel);

    call_forward(call);
    if (call->status != CL_SUCCESS || !batch || !kernel || !kernel->signature)
        return;

    struct held_launch held = {kernel->signature, encode_arguments(kernel)};
    const size_t *given[] = {args->global_work_offset, args->global_work_size,
                             args->local_work_size};

    for (size_t i = 0; i < COUNT_OF(given); i++) {
        struct span sizes = sizes_of(given[i], args->work_dim);

        copy_span((uint8_t *)held.sizes[i], sizes);
        held.lengths[i] = sizes.size;
    }
    session_lock();

    struct held_launch *launches = realloc(batch->launches, (batch->count + 1) * sizeof *launches);

    if (launches) {
        batch->launches = launches;
        batch->launches[batch->count++] = held;
    } else {
        free((void *)held.arguments.data);
    }
    session_unlock();
}

static void record_held_launch(const struct command *command, const struct held_launch *held,
                               uint64_t number)
{
    struct launch_event event = {
        .command = recorder_next(COUNTER_COMMAND),
        .queue = command->queue_number,
        .site = command->site,
        .flags = command->flags | COMMAND_IN_BATCH,
        .number = number,
        .signature = held->signature->id,
        .offset = {held->sizes[0], held->lengths[0]},
        .global = {held->sizes[1], held->lengths[1]},
        .local = {held->sizes[2], held->lengths[2]},
        .kernel = string_span(held->signature->name),
        .arguments = held->arguments,
    };
    record_event(&launch_schema, command->call->start, &event);
}

void on_enqueue_batch(struct call *call)
{
    const struct clEnqueueCommandBufferKHR_args *args = call->args;
    const struct batch *batch = object_state(KIND_BATCH, args->command_buffer);
    size_t count = batch ? batch->count : 0;
    struct command command;

    call_enter(call);
    command_begin(&command, call,
                  args->num_queues && args->queues ? args->queues[0]
                  : batch                          ? batch->queue
                                                   : NULL);
    command_honour_sync(&command);
    command_record(&command, COMMAND_BATCH);
    for (size_t i = 0; i < count; i++) {
        const struct signature *signature = batch->launches[i].signature;
        uint64_t number = signature_count_launch(signature);

        if (call->recorded && selection_has_launch(&session_settings, signature->name, number))
            record_held_launch(&command, &batch->launches[i], number);
    }
    command_run(&command);
    for (size_t i = count; call->status != CL_SUCCESS && i-- > 0;) {
        const struct signature *signature = batch->launches[i].signature;

        signature_uncount_launch(signature, __atomic_load_n(signature->launches, __ATOMIC_RELAXED));
    }
}
