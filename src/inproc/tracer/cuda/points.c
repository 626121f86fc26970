// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/points.h"

#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/cuda/queue_budget.h"
#include "inproc/tracer/points.h"

#include <stdlib.h>

#define SCOPE_FILLS (FLYREC_SCOPE_REGION + 2)

struct points_launch {
    struct watch_callback callback;
    struct device_buffer *buffer;
    enum transport transport;
    uint32_t scope[FLYREC_SCOPE_WORDS];
    bool is_awaited;
    bool is_on;                          /* trace points were enabled in at least one module */
    const struct launch_params *kernels; /* if `is_on`; valid until the call has been made */
    size_t kernel_count;
};

/* The address of the module's scope variable in the current context; 0 if it has none. */
static CUdeviceptr find_variable(CUfunction handle, bool is_kernel)
{
    CUdeviceptr address = 0;
    CUmodule module = NULL;
    size_t bytes = 0;

    if ((is_kernel && cu.cuKernelGetFunction(&handle, (CUkernel)handle) != CUDA_SUCCESS) ||
        cu.cuFuncGetModule(&module, handle) != CUDA_SUCCESS ||
        cu.cuModuleGetGlobal(&address, &bytes, module, DEVICE_SCOPE_NAME) != CUDA_SUCCESS)
        return 0;
    return bytes == FLYREC_SCOPE_WORDS * sizeof(uint32_t) ? address : 0;
}

bool cuda_has_points(CUfunction handle, bool is_kernel)
{
    return find_variable(handle, is_kernel) != 0;
}

static CUdeviceptr scope_of(const struct launch_params *kernel)
{
    CUdeviceptr address = find_variable(kernel->function, false);

    return address ? address : find_variable(kernel->function, true);
}

/* Notes whether the scope is enabled, and returns whether it may have been. It starts disabled. */
static bool note_scope(CUdeviceptr address, bool is_on)
{
    static struct table scopes;
    bool *known = table_claim(&scopes, address, sizeof *known);

    /* Relaxed: it guards no data. */
    return !known || __atomic_exchange_n(known, is_on, __ATOMIC_RELAXED);
}

/*
 * Uses fills, the only writes that never block. FLYREC_SCOPE_KINDS goes last, since it enables the
 * scope. Disabling needs no budget, since it happens only once for each enabling.
 */
static void set_scope(CUdeviceptr address, CUstream stream, const uint32_t *scope)
{
    if (!note_scope(address, scope != NULL) && !scope)
        return;
    for (size_t i = SCOPE_FILLS; scope && i-- > 0;)
        if (i != FLYREC_SCOPE_KINDS)
            cu.cuMemsetD32Async(address + i * sizeof *scope, scope[i], 1, stream);
    cu.cuMemsetD32Async(address + FLYREC_SCOPE_KINDS * sizeof *scope,
                        scope ? scope[FLYREC_SCOPE_KINDS] : 0, 1, stream);
}

/* Takes a marker that charges one scope's fills to the stream's budget. Queue it after them. */
static struct cuda_watch *make_room_for_scope(const struct stream_command *command)
{
    static bool warned;
    struct cuda_watch *marker =
        command->watch && stream_make_room(command->stream, SCOPE_FILLS + 1, WAIT_LONG)
            ? watch_take(command->stream, SCOPE_FILLS + 1)
            : NULL;

    if (marker)
        marker->subject.command = command->id;
    /* Relaxed: it guards no data. */
    else if (!__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))
        session_warn((int64_t)command->id,
                     "trace points are off in this launch, and in later ones that flyrec cannot "
                     "prepare without the risk of blocking their stream");
    return marker;
}

/* The buffer's address on the device, or 0. Another context may have pinned it already. */
static CUdeviceptr map_device_buffer(struct context *context, const struct device_buffer *buffer)
{
    CUdeviceptr address = PEEK(context->device_buffer_address);

    if (address)
        return address;
    cu.cuMemHostRegister(buffer->records.words, region_bytes(&buffer->records),
                         CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    if (cu.cuMemHostGetDevicePointer(&address, buffer->records.words, 0) != CUDA_SUCCESS)
        return 0;
    POKE(context->device_buffer_address, address);
    return address;
}

/* The region in device memory for DBUF. Each stream has one, which it writes and reads in turn. */
static CUdeviceptr buffer_of(struct cuda_stream *stream, const struct device_buffer *buffer)
{
    if (!stream->points_buffer &&
        cu.cuMemAlloc(&stream->points_buffer, region_bytes(&buffer->records)) == CUDA_SUCCESS)
        cu.cuMemsetD32Async(stream->points_buffer, 0,
                            region_head_bytes(&buffer->records) / sizeof(uint32_t), stream->handle);
    return stream->points_buffer;
}

/* Sets the launch's buffer and transport, and returns the region's address; or records why not. */
static CUdeviceptr find_region(struct points_launch *launch, struct cuda_stream *stream,
                               uint64_t program)
{
    enum transport wanted = session_settings.transport;
    CUdeviceptr address = 0;
    struct error error;

    launch->buffer = points_device_buffer(stream->context->device, &error);
    if (launch->buffer && wanted != TRANSPORT_DBUF)
        address = map_device_buffer(stream->context, launch->buffer);
    launch->transport = address ? TRANSPORT_COMCH : TRANSPORT_DBUF;
    if (!launch->buffer)
        points_note_off(program, INSTRUMENTATION_FAILED, "%s", error.message);
    else if (!address && wanted == TRANSPORT_COMCH)
        points_note_off(program, INSTRUMENTATION_REFUSED,
                        "--sub-mode COMCH needs host memory that the device can write, and the "
                        "driver would not map it; use DBUF");
    else if (!address && !(address = buffer_of(stream, launch->buffer)))
        points_note_off(program, INSTRUMENTATION_FAILED, "the device has no memory for them");
    else
        points_note_on(program, launch->transport);
    return address;
}

static void end_launch(struct watch_callback *callback)
{
    struct points_launch *launch = (struct points_launch *)callback;

    device_buffer_end_launch(launch->buffer, launch->scope, launch->is_awaited);
    free(launch);
}

static struct points_launch *begin_launch(struct stream_command *command,
                                          const struct cuda_layout *layout, uint64_t number)
{
    const struct signature *signature = number ? layout->signature : NULL;
    struct points_launch *launch =
        context_is_wanted(command->stream->context) && points_are_wanted_of(signature, number)
            ? malloc(sizeof *launch)
            : NULL;
    CUdeviceptr region = launch ? find_region(launch, command->stream, layout->program) : 0;

    if (!region) {
        free(launch);
        return NULL;
    }
    launch->callback.at_end = end_launch;
    launch->is_on = false;
    launch->is_awaited = command->call->recorded;
    points_scope_init(launch->scope, &launch->buffer->records, command->id, signature, number);
    memcpy(&launch->scope[FLYREC_SCOPE_REGION], &region, sizeof region);
    device_buffer_begin(launch->buffer);
    command->digests += launch->is_awaited;
    return launch;
}

struct points_launch *cuda_points_prepare(struct stream_command *command,
                                          const struct launch_params *kernels, size_t count,
                                          uint64_t number)
{
    struct points_launch *launch = NULL;
    const struct cuda_layout *last = NULL;

    if (!command->stream)
        return NULL;

    struct internal_calls calls = internal_calls_begin(command->stream->context->handle);

    for (const struct launch_params *kernel = kernels; kernel < kernels + count; kernel++) {
        if (!kernel->layout || !kernel->layout->has_points || kernel->layout == last)
            continue;
        launch = last ? launch : begin_launch(command, kernel->layout, number);
        last = kernel->layout;

        CUdeviceptr scope = scope_of(kernel);
        struct cuda_watch *marker = launch && scope ? make_room_for_scope(command) : NULL;

        if (scope)
            set_scope(scope, command->stream->handle, marker ? launch->scope : NULL);
        if (marker) {
            watch_queue(command->stream, marker);
            launch->is_on = true;
            launch->kernels = kernels;
            launch->kernel_count = count;
        }
    }
    internal_calls_end(&calls);
    return launch;
}

/* The stream is idle, so a copy to pageable memory has ended when its call returns. */
static bool copy(void *context, size_t offset, size_t bytes, void *host, bool to_device)
{
    const struct cuda_stream *stream = context;
    CUdeviceptr address = stream->points_buffer + offset;

    if (to_device)
        return cu.cuMemsetD32Async(address, 0, bytes / sizeof(uint32_t), stream->handle) ==
               CUDA_SUCCESS;
    return cu.cuMemcpyDtoHAsync(host, address, bytes, stream->handle) == CUDA_SUCCESS &&
           cu.cuStreamSynchronize(stream->handle) == CUDA_SUCCESS;
}

static void drain(struct cuda_stream *stream, const struct points_launch *launch, uint64_t command)
{
    struct device_region mirror = launch->buffer->records;
    bool drained = false;

    mirror.words = calloc(1, region_bytes(&mirror));
    if (mirror.words && stream_lock_take(&stream->lock)) {
        struct internal_calls calls = internal_calls_begin(stream->context->handle);

        drained =
            stream_drain(stream, WAIT_LONG) && points_drain(launch->buffer, &mirror, copy, stream);
        internal_calls_end(&calls);
        stream_lock_release(&stream->lock);
    }
    if (!drained)
        session_warn((int64_t)command,
                     "this launch's trace points could not be read; unless the device "
                     "has faulted, they come with the next launch in its stream");
    free(mirror.words);
}

/* The program may be idle at its next launch, and nothing would disable the scope then. */
static void disable_scopes(const struct stream_command *command, void *context)
{
    const struct points_launch *launch = context;
    struct internal_calls calls = internal_calls_begin(NULL);

    for (size_t i = 0; command->stream && i < launch->kernel_count; i++) {
        const struct launch_params *kernel = &launch->kernels[i];
        CUdeviceptr scope = kernel->layout && kernel->layout->has_points ? scope_of(kernel) : 0;

        if (scope)
            set_scope(scope, command->stream->handle, NULL);
    }
    internal_calls_end(&calls);
}

bool cuda_points_run(struct stream_command *command, struct points_launch *launch)
{
    struct cuda_stream *stream = command->stream;
    bool is_live = launch->transport == TRANSPORT_COMCH, is_watched = is_live && command->watch;

    if (is_watched)
        command->watch->subject.callback = &launch->callback;

    /* A copy, since the watch frees the launch. */
    struct points_launch enabled = *launch;
    bool succeeded = session_is_standby && launch->is_on
                         ? stream_command_run_and(command, disable_scopes, &enabled)
                         : stream_command_run(command);

    if (succeeded && !is_live && launch->is_on)
        drain(stream, launch, command->id);
    if (!succeeded || !is_watched)
        end_launch(&launch->callback);
    return succeeded;
}
