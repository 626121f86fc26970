// SPDX-License-Identifier: MIT
/* The life of a command buffer, and the commands that are recorded into it. */
#include "inproc/tracer/opencl/batch.h"

#include "inproc/tracer/opencl/twin.h"
#include "inproc/tracer/points.h"
#include "shared/base/list.h"

#include <stdlib.h>

struct batch *batch_lock(cl_command_buffer_khr handle)
{
    struct batch *batch = object_state(KIND_BATCH, handle);

    if (batch)
        pthread_mutex_lock(&batch->lock);
    return batch;
}

void batch_unlock(struct batch *batch)
{
    if (!batch)
        return;

    struct shadow *given_up = batch->given_up;

    batch->given_up = NULL;
    pthread_mutex_unlock(&batch->lock);
    shadow_release(given_up);
}

void batch_give_up_shadow(struct batch *batch)
{
    if (batch->contents.shadow)
        batch->given_up = batch->contents.shadow;
    batch->contents.shadow = NULL;
}

static void free_launch(struct held_launch *launch)
{
    free((void *)launch->arguments.data);
    signature_release(launch->signature);
    signature_release(launch->kernel.signature);
    free(launch->footprint);
    free(launch->values);
    for (size_t i = 0; i < launch->kernel.capacity; i++)
        free(launch->kernel.values[i].bytes);
    free(launch->kernel.values);
    free(launch->kernel.indirect_pointers.bytes);
}

static void free_contents(struct batch_contents *contents)
{
    shadow_release(contents->shadow);
    for (size_t i = 0; i < contents->launch_count; i++)
        free_launch(&contents->launches[i]);
    free(contents->launches);
    free(contents->writes);
}

void batch_start(const struct call *call, struct batch_contents *contents)
{
    struct batch *batch = object_claim_state(call->created, sizeof *batch);

    if (batch)
        batch->contents = *contents;
    else
        free_contents(contents);
}

void on_create_batch(struct call *call)
{
    call_forward(call);
    if (call->created)
        batch_start(call, &(struct batch_contents){
                              .queue = ARGS(call, clCreateCommandBufferKHR)->queues[0],
                              .shadow = session_reads_back ? shadow_create(call) : NULL});
}

/* It is emptied first, since the handle may be another's as soon as it is released. */
void on_release_batch(struct call *call)
{
    struct object *object = call_subject(call);
    struct batch *batch = batch_lock(ARGS(call, clReleaseCommandBufferKHR)->command_buffer);
    struct batch_contents held = {0};

    if (batch && object_add_references(object, 0) == 1) {
        held = batch->contents;
        batch->contents = (struct batch_contents){0};
    }
    batch_unlock(batch);
    free_contents(&held);
    call_release(call, object);
}

void on_finalize_batch(struct call *call)
{
    clFinalizeCommandBufferKHR_real *finalize = call->real;
    struct batch *batch = batch_lock(ARGS(call, clFinalizeCommandBufferKHR)->command_buffer);
    const struct shadow *shadow = batch ? batch->contents.shadow : NULL;
    bool is_needed = false;

    call_forward(call);
    for (size_t i = 0; shadow && i < batch->contents.launch_count; i++)
        is_needed |= batch->contents.launches[i].is_staged;
    if (shadow && call->status == CL_SUCCESS &&
        (!is_needed || finalize(shadow->handle) != CL_SUCCESS))
        batch_give_up_shadow(batch);
    batch_unlock(batch);
}

/* It is the shadow that runs, and so may be pending. */
void on_batch_info(struct call *call)
{
    struct clGetCommandBufferInfoKHR_args *args = call->args;
    cl_command_buffer_khr programs = args->command_buffer;
    struct batch *batch =
        args->param_name == CL_COMMAND_BUFFER_STATE_KHR ? batch_lock(programs) : NULL;

    if (batch && batch->contents.shadow)
        args->command_buffer = batch->contents.shadow->handle;
    call_forward(call);
    args->command_buffer = programs;
    batch_unlock(batch);
}

/* Makes a recording call. Returns its sync point, which the program may not have asked for. */
static cl_uint forward_recording(struct call *call)
{
    cl_uint **slot = recording_tail_of(call->function, call->args).point;
    cl_uint *programs = *slot, own = 0;

    *slot = programs ? programs : &own;
    call_forward(call);
    *slot = programs;
    return programs && call->status == CL_SUCCESS ? *programs : own;
}

/* Records the call's command in the shadow too. `launch` and its `kernel` may be NULL. */
static void repeat_in_shadow(struct batch *batch, const struct call *call, cl_uint point,
                             struct held_launch *launch, const struct kernel *kernel)
{
    struct chain chain;
    void *unused_handle;

    if (!batch->contents.shadow)
        return;

    bool matches = chain_start(&chain, batch->contents.shadow, call);

    if (matches && launch && launch->is_staged)
        stages_record(&chain, MOMENT_BEFORE, kernel, launch->values, launch->footprint);
    matches =
        matches && chain_repeat(&chain, call, launch ? &launch->shadow_handle : &unused_handle);
    if (matches && launch && launch->is_staged)
        stages_record(&chain, MOMENT_AFTER, kernel, launch->values, launch->footprint);
    if (!chain_end(&chain, point) || !matches)
        batch_give_up_shadow(batch);
}

void held_launch_set_sizes(struct held_launch *launch, cl_uint dimensions,
                           const size_t *const given[static SIZES_KINDS])
{
    if (dimensions)
        launch->dimensions = (cl_uint)min_u64(dimensions, 3);
    for (size_t i = 0; i < SIZES_KINDS; i++) {
        if (given[i])
            memcpy(launch->sizes[i], given[i], launch->dimensions * sizeof(size_t));
        launch->has_sizes[i] |= given[i] != NULL;
    }
}

static struct staged_values *values_to_stage(struct batch_contents *contents,
                                             const struct kernel *kernel)
{
    struct staged_values *values = stages_list_values(kernel);
    bool was_within_limit = contents->value_count <= BATCH_MAX_VALUES;

    contents->value_count += values ? values->count : 0;
    if (contents->value_count <= BATCH_MAX_VALUES)
        return values;
    if (was_within_limit)
        session_warn(OBJECT_NONE,
                     "only the first %zu launches of a command buffer have values; select others "
                     "with --kernel",
                     contents->launch_count - 1);
    free(values);
    return NULL;
}

/* NULL without memory. */
static struct held_launch *hold_launch(struct batch_contents *contents,
                                       const struct clCommandNDRangeKernelKHR_args *args,
                                       const struct kernel *kernel)
{
    struct held_launch *launches =
        realloc(contents->launches, (contents->launch_count + 1) * sizeof *launches);

    if (!launches)
        return NULL;
    contents->launches = launches;

    struct held_launch *launch = &launches[contents->launch_count++];
    bool is_selected = selection_has_kernel(&session_settings, kernel->signature->name);

    *launch = (struct held_launch){
        .signature = signature_hold(kernel->signature),
        .arguments = kernel_encode_arguments(kernel),
        .footprint = session_inspects ? footprint_of(kernel) : NULL,
        .values = is_selected ? values_to_stage(contents, kernel) : NULL,
        .shares_with_host = session_reads_back && kernel_shares_with_host(kernel),
        .handle = args->mutable_handle ? *(void **)args->mutable_handle : NULL,
    };
    launch->is_staged = is_selected && (launch->values || launch->footprint);
    held_launch_set_sizes(launch, args->work_dim,
                          (const size_t *[]){args->global_work_offset, args->global_work_size,
                                             args->local_work_size});
    if (launch->handle)
        kernel_copy(&launch->kernel, kernel);
    if (kernel->twin && kernel->twin->has_points)
        points_note_off(kernel->twin->twin->hash, INSTRUMENTATION_FAILED,
                        "%s runs without them in a command buffer", kernel->signature->name);
    return launch;
}

void on_batch_launch(struct call *call)
{
    const struct clCommandNDRangeKernelKHR_args *args = call->args;
    const struct kernel *kernel = object_state(KIND_KERNEL, args->kernel);
    struct batch *batch = batch_lock(args->command_buffer);
    cl_uint point = forward_recording(call);

    if (batch && call->status == CL_SUCCESS)
        repeat_in_shadow(batch, call, point,
                         kernel && kernel->signature ? hold_launch(&batch->contents, args, kernel)
                                                     : NULL,
                         kernel);
    batch_unlock(batch);
}

/* The call's argument that has one of these names, or 0. Both forms of a function use the same. */
static uint64_t argument_named(const struct call *call, const char *names)
{
    for (struct list list = {.rest = names}; list_next(&list, " ");) {
        for (size_t i = 0; i < call->function->parameter_count; i++) {
            const struct parameter_description *parameter = &call->function->parameters[i];

            if (strcmp(parameter->name, list.item) == 0)
                return load_unsigned((const char *)call->args + parameter->offset, parameter->size);
        }
    }
    return 0;
}

static bool copy_triple(size_t to[static 3], const struct call *call, const char *names)
{
    const size_t *given = (const size_t *)argument_named(call, names);

    if (given)
        memcpy(to, given, 3 * sizeof *to);
    return given != NULL;
}

static void hold_write(struct batch_contents *contents, const struct call *call)
{
    struct held_write write = {
        .transfer.direction = DIRECTION_COPY,
        .transfer.source =
            {
                .handle = (void *)argument_named(call, "src_buffer src_image"),
                .address = (void *)argument_named(call, "src_ptr"),
                .offset = argument_named(call, "src_offset"),
                .row_pitch = argument_named(call, "src_row_pitch"),
                .slice_pitch = argument_named(call, "src_slice_pitch"),
            },
        .transfer.target =
            {
                .handle = (void *)argument_named(call, "dst_buffer dst_image buffer image"),
                .address = (void *)argument_named(call, "dst_ptr svm_ptr"),
                .offset = argument_named(call, "dst_offset offset"),
                .row_pitch = argument_named(call, "dst_row_pitch"),
                .slice_pitch = argument_named(call, "dst_slice_pitch"),
            },
        .transfer.bytes = argument_named(call, "size"),
        .position = contents->launch_count,
    };

    if (!write.transfer.target.handle && !write.transfer.target.address)
        return;
    write.has_origin[0] = copy_triple(write.origin[0], call, "src_origin");
    write.has_origin[1] = copy_triple(write.origin[1], call, "dst_origin origin");
    write.has_region = copy_triple(write.region, call, "region");

    struct held_write *writes =
        realloc(contents->writes, (contents->write_count + 1) * sizeof *writes);

    if (writes) {
        contents->writes = writes;
        writes[contents->write_count++] = write;
    }
}

/* A barrier, a copy or a fill. */
void on_batch_command(struct call *call)
{
    struct batch *batch = batch_lock(*(cl_command_buffer_khr *)call->args);
    cl_uint point = forward_recording(call);

    if (batch && call->status == CL_SUCCESS) {
        repeat_in_shadow(batch, call, point, NULL, NULL);
        if (session_inspects)
            hold_write(&batch->contents, call);
    }
    batch_unlock(batch);
}
