// SPDX-License-Identifier: MIT
/* The creation and release of command buffers, and the commands that are recorded into them. */
#include "inproc/tracer/opencl/command_buffer.h"

#include "inproc/tracer/opencl/instrumented.h"
#include "inproc/tracer/points.h"
#include "inproc/tracer/visit.h"

#include <stdlib.h>

struct cmdbuf *cmdbuf_lock(cl_command_buffer_khr handle)
{
    struct cmdbuf *cmdbuf = object_state(KIND_BATCH, handle);

    if (cmdbuf)
        pthread_mutex_lock(&cmdbuf->lock);
    return cmdbuf;
}

void cmdbuf_unlock(struct cmdbuf *cmdbuf)
{
    if (!cmdbuf)
        return;

    struct shadow *dropped_shadow = cmdbuf->dropped_shadow;

    cmdbuf->dropped_shadow = NULL;
    pthread_mutex_unlock(&cmdbuf->lock);
    shadow_release(dropped_shadow);
}

void cmdbuf_drop_shadow(struct cmdbuf *cmdbuf)
{
    if (cmdbuf->contents.shadow)
        cmdbuf->dropped_shadow = cmdbuf->contents.shadow;
    cmdbuf->contents.shadow = NULL;
}

static void free_launch(struct cmdbuf_launch *launch)
{
    free((void *)launch->arguments.data);
    definition_release(launch->site);
    signature_release(launch->signature);
    signature_release(launch->kernel.signature);
    free(launch->footprint);
    free(launch->values);
    for (size_t i = 0; i < launch->kernel.capacity; i++)
        free(launch->kernel.values[i].bytes);
    free(launch->kernel.values);
    free(launch->kernel.indirect_pointers.bytes);
}

static void free_contents(struct cmdbuf_contents *contents)
{
    shadow_release(contents->shadow);
    for (size_t i = 0; i < contents->launch_count; i++)
        free_launch(&contents->launches[i]);
    free(contents->launches);
    free(contents->writes);
}

void cmdbuf_start(const struct call *call, struct cmdbuf_contents *contents)
{
    struct cmdbuf *cmdbuf = object_claim_state(call->created, sizeof *cmdbuf);

    if (cmdbuf)
        cmdbuf->contents = *contents;
    else
        free_contents(contents);
}

void on_create_batch(struct call *call)
{
    call_forward(call);
    if (call->created)
        cmdbuf_start(
            call,
            &(struct cmdbuf_contents){
                .queue = ARGS(call, clCreateCommandBufferKHR)->queues[0],
                .shadow = session_reads_back && !visit_has_begun() ? shadow_create(call) : NULL});
}

/* Frees the contents first, since the handle may be reused as soon as it is released. */
void on_release_batch(struct call *call)
{
    struct object *object = call_subject(call);
    struct cmdbuf *cmdbuf = cmdbuf_lock(ARGS(call, clReleaseCommandBufferKHR)->command_buffer);
    struct cmdbuf_contents contents = {0};

    if (cmdbuf && object_add_references(object, 0) == 1) {
        contents = cmdbuf->contents;
        cmdbuf->contents = (struct cmdbuf_contents){0};
    }
    cmdbuf_unlock(cmdbuf);
    free_contents(&contents);
    call_release(call, object);
}

void on_finalize_batch(struct call *call)
{
    clFinalizeCommandBufferKHR_real *finalize = call->real;
    struct cmdbuf *cmdbuf = cmdbuf_lock(ARGS(call, clFinalizeCommandBufferKHR)->command_buffer);
    const struct shadow *shadow = cmdbuf ? cmdbuf->contents.shadow : NULL;
    bool is_needed = false;

    call_forward(call);
    for (size_t i = 0; shadow && i < cmdbuf->contents.launch_count; i++)
        is_needed |= cmdbuf->contents.launches[i].is_staged;
    if (shadow && call->status == CL_SUCCESS &&
        (!is_needed || finalize(shadow->handle) != CL_SUCCESS))
        cmdbuf_drop_shadow(cmdbuf);
    cmdbuf_unlock(cmdbuf);
}

/* The shadow is what gets enqueued, so only its state can be "pending". */
void on_batch_info(struct call *call)
{
    struct clGetCommandBufferInfoKHR_args *args = call->args;
    cl_command_buffer_khr programs = args->command_buffer;
    struct cmdbuf *cmdbuf =
        args->param_name == CL_COMMAND_BUFFER_STATE_KHR ? cmdbuf_lock(programs) : NULL;

    if (cmdbuf && cmdbuf->contents.shadow)
        args->command_buffer = cmdbuf->contents.shadow->handle;
    call_forward(call);
    args->command_buffer = programs;
    cmdbuf_unlock(cmdbuf);
}

/* Forwards a clCommand* call. Returns its sync point, even if the program did not ask for one. */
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
static void repeat_in_shadow(struct cmdbuf *cmdbuf, const struct call *call, cl_uint point,
                             struct cmdbuf_launch *launch, const struct kernel *kernel)
{
    struct shadow_cursor cursor;
    void *unused_handle;

    if (!cmdbuf->contents.shadow)
        return;

    bool matches = cursor_start(&cursor, cmdbuf->contents.shadow, call);

    if (matches && launch && launch->is_staged)
        staging_record(&cursor, MOMENT_BEFORE, kernel, launch->values, launch->footprint);
    matches =
        matches && cursor_repeat(&cursor, call, launch ? &launch->shadow_handle : &unused_handle);
    if (matches && launch && launch->is_staged)
        staging_record(&cursor, MOMENT_AFTER, kernel, launch->values, launch->footprint);
    if (!cursor_end(&cursor, point) || !matches)
        cmdbuf_drop_shadow(cmdbuf);
}

void cmdbuf_launch_set_sizes(struct cmdbuf_launch *launch, cl_uint dimensions,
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

static struct staged_values *values_to_stage(struct cmdbuf_contents *contents,
                                             const struct kernel *kernel)
{
    struct staged_values *values = staging_list_values(kernel);
    bool was_within_limit = contents->value_count <= CMDBUF_MAX_VALUES;

    contents->value_count += values ? values->count : 0;
    if (contents->value_count <= CMDBUF_MAX_VALUES)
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
static struct cmdbuf_launch *append_launch(struct cmdbuf_contents *contents,
                                           const struct call *call, const struct kernel *kernel)
{
    const struct clCommandNDRangeKernelKHR_args *args = call->args;
    struct cmdbuf_launch *launches =
        realloc(contents->launches, (contents->launch_count + 1) * sizeof *launches);

    if (!launches)
        return NULL;
    contents->launches = launches;

    struct cmdbuf_launch *launch = &launches[contents->launch_count++];
    bool is_selected = selection_has_kernel(&session_settings, kernel->signature->name);

    *launch = (struct cmdbuf_launch){
        .signature = signature_hold(kernel->signature),
        .site = session_is_recording() ? site_hold(call->caller) : NULL,
        .arguments = kernel_encode_arguments(kernel),
        .footprint = session_inspects ? footprint_of(kernel) : NULL,
        .values = is_selected ? values_to_stage(contents, kernel) : NULL,
        .shares_with_host = session_reads_back && kernel_shares_with_host(kernel),
        .handle = args->mutable_handle ? *(void **)args->mutable_handle : NULL,
    };
    launch->is_staged = is_selected && (launch->values || launch->footprint);
    cmdbuf_launch_set_sizes(launch, args->work_dim,
                            (const size_t *[]){args->global_work_offset, args->global_work_size,
                                               args->local_work_size});
    if (launch->handle)
        kernel_copy(&launch->kernel, kernel);
    if (kernel->instrumented && kernel->instrumented->has_points)
        points_note_off(kernel->instrumented->program->hash, INSTRUMENTATION_FAILED,
                        "%s runs without them in a command buffer", kernel->signature->name);
    return launch;
}

void on_batch_launch(struct call *call)
{
    const struct clCommandNDRangeKernelKHR_args *args = call->args;
    const struct kernel *kernel = object_state(KIND_KERNEL, args->kernel);
    struct cmdbuf *cmdbuf = cmdbuf_lock(args->command_buffer);
    cl_uint point = forward_recording(call);

    if (cmdbuf && call->status == CL_SUCCESS)
        repeat_in_shadow(
            cmdbuf, call, point,
            kernel && kernel->signature ? append_launch(&cmdbuf->contents, call, kernel) : NULL,
            kernel);
    cmdbuf_unlock(cmdbuf);
}

static bool copy_triple(size_t to[static 3], const struct call *call, const char *names)
{
    const size_t *given = (const size_t *)argument_named(call, names);

    if (given)
        memcpy(to, given, 3 * sizeof *to);
    return given != NULL;
}

static void append_write(struct cmdbuf_contents *contents, const struct call *call)
{
    struct cmdbuf_write write = {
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

    struct cmdbuf_write *writes =
        realloc(contents->writes, (contents->write_count + 1) * sizeof *writes);

    if (writes) {
        contents->writes = writes;
        writes[contents->write_count++] = write;
    }
}

/* A barrier, a copy or a fill. */
void on_batch_command(struct call *call)
{
    struct cmdbuf *cmdbuf = cmdbuf_lock(*(cl_command_buffer_khr *)call->args);
    cl_uint point = forward_recording(call);

    if (cmdbuf && call->status == CL_SUCCESS) {
        repeat_in_shadow(cmdbuf, call, point, NULL, NULL);
        if (session_inspects)
            append_write(&cmdbuf->contents, call);
    }
    cmdbuf_unlock(cmdbuf);
}
