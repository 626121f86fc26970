// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/launch.h"

#include "inproc/tracer/opencl/instrumented.h"

#include <stdlib.h>

struct span sizes_of(const size_t *sizes, cl_uint dimensions)
{
    return (struct span){sizes, sizes ? min_u64(dimensions, 3) * sizeof *sizes : 0};
}

static void record_launch(const struct opencl_command *command, const struct kernel *kernel,
                          uint64_t number, const struct geometry *geometry)
{
    struct launch_event event;

    clear_quickly(&event, sizeof event);
    event.command = command->id;
    event.queue = command->queue_number;
    event.site = command->site;
    event.flags = command->flags;
    event.snapshots = SNAPSHOTS_OF(command);
    event.waits = command->waits;
    event.number = number;
    event.global = sizes_of(geometry->global, geometry->dimensions);
    event.local = sizes_of(geometry->local, geometry->dimensions);
    event.offset = sizes_of(geometry->offset, geometry->dimensions);
    kernel_record_launch(kernel, command->call->start, &event);
}

static bool await_hidden_dependencies(const void *command)
{
    return command_await_dependencies(command);
}

struct inspection_plan launch_plan(const struct opencl_command *command)
{
    const struct device *device = command->queue->device;

    return (struct inspection_plan){
        .command = command->id,
        .launch = command->id,
        .site = command->site,
        .device = device ? object_number(KIND_DEVICE, device->handle) : OBJECT_UNKNOWN,
        .may_wait = command_may_wait(command),
        .await_hidden_dependencies = await_hidden_dependencies,
        .context = command,
    };
}

static void plan_copies(struct opencl_command *command, const struct kernel *kernel,
                        uint64_t number, const struct geometry *geometry)
{
    struct inspection_plan plan = launch_plan(command);
    const size_t *sizes[] = {geometry->global, geometry->local, geometry->offset};

    for (size_t i = 0; stash_is_in_use() && i < COUNT_OF(sizes); i++)
        plan.geometry =
            hash_bytes(plan.geometry + 1, sizes[i], sizes_of(sizes[i], geometry->dimensions).size);
    plan.number = number;
    command->before = snapshot_of_launch(kernel, command->id, MOMENT_BEFORE);
    command->after = snapshot_of_launch(kernel, command->id, MOMENT_AFTER);

    struct footprint *footprint = session_inspects ? footprint_of(kernel) : NULL;

    for (size_t i = 0; footprint && i < footprint->count; i++)
        allocation_note_queue(footprint->regions[i].memory.whole, command->queue_number,
                              command->queue->out_of_order);
    command->inspections = footprint ? inspection_start(footprint, &plan, &command->digests) : NULL;
    footprint_free(footprint);
}

static void launch(struct call *call, cl_command_queue queue, cl_kernel *slot,
                   const struct geometry *geometry)
{
    cl_kernel handle = *slot;
    const struct kernel *kernel = object_state(KIND_KERNEL, handle);
    const struct signature *signature = kernel ? kernel->signature : NULL;
    uint64_t number = signature ? signature_count_launch(signature) : 0;
    struct opencl_command command;
    bool selected = !signature || selection_has_launch(&session_settings, signature->name, number);

    /* Hang detection must see the launches that are not selected too, without their arguments. */
    if (selected || settings_watch_for_hangs(&session_settings))
        call_enter(call);
    command_begin(&command, call, queue);
    command_honour_sync(&command);
    if (UNLIKELY(command.probed))
        probing_describe_launch(command.probed, call->route, handle,
                                sizes_of(geometry->global, geometry->dimensions));
    /* A kernel cannot wait for the host where it runs on the host's own thread. */
    command.may_need_host = session_reads_back && signature && command.queue &&
                            !(command.queue->quirks & QUIRK_RUNS_IN_CALLER) &&
                            kernel_shares_with_host(kernel);
    if (UNLIKELY(signature && kernel->instrumented))
        instrumented_launch_prepare(&command, kernel->instrumented, slot, signature, number);
    if (signature && selected && call->recorded) {
        command.signature = signature->id;
        if (kernel_check_arguments(kernel, command.id, call->caller) && session_reads_back &&
            command.queue)
            plan_copies(&command, kernel, number, geometry);
        record_launch(&command, kernel, number, geometry);
    } else {
        command_record(&command, COMMAND_OTHER);
        if (signature && session_inspects)
            kernel_assume_written(kernel);
    }
    command_run(&command);
    if (signature && call->status != CL_SUCCESS)
        signature_uncount_launch(signature, number);
}

void on_launch(struct call *call)
{
    struct clEnqueueNDRangeKernel_args *args = call->args;

    launch(call, args->command_queue, &args->kernel,
           &(struct geometry){.dimensions = args->work_dim,
                              .offset = args->global_work_offset,
                              .global = args->global_work_size,
                              .local = args->local_work_size});
}

void on_task(struct call *call)
{
    struct clEnqueueTask_args *args = call->args;
    static const size_t one = 1;

    launch(call, args->command_queue, &args->kernel,
           &(struct geometry){.dimensions = 1, .offset = NULL, .global = &one, .local = &one});
}

void on_native_kernel(struct call *call)
{
    struct opencl_command command;

    if (!selection_limits_launches(&session_settings) ||
        settings_watch_for_hangs(&session_settings))
        call_enter(call);
    command_begin(&command, call, ARGS(call, clEnqueueNativeKernel)->command_queue);
    command.may_need_host = session_reads_back;
    command_record(&command, COMMAND_OTHER);
    command_run(&command);
}
