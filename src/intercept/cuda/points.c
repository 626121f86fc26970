// SPDX-License-Identifier: MIT
#include "intercept/cuda/points.h"

#include "intercept/cuda/own.h"
#include "intercept/cuda/waiting.h"
#include "intercept/points.h"

#include <stdlib.h>

struct pointed_launch {
    struct watch_errand errand;
    struct outlet *outlet;
    enum transport transport;
    uint32_t scope[FLYREC_SCOPE_WORDS];
    bool is_awaited;
};

/* In the current context; 0 if there is none. */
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

/* Only a fill is sure to be queued without a wait. The kinds go last, since they turn it on. */
static void set_scope(const struct held_kernel *kernel, CUstream stream, const uint32_t *scope)
{
    CUdeviceptr address = find_variable(kernel->function, false);

    address = address ? address : find_variable(kernel->function, true);
    for (size_t i = FLYREC_SCOPE_REGION + 2; address && scope && i-- > 0;)
        if (i != FLYREC_SCOPE_KINDS)
            cu.cuMemsetD32Async(address + i * sizeof *scope, scope[i], 1, stream);
    if (address)
        cu.cuMemsetD32Async(address + FLYREC_SCOPE_KINDS * sizeof *scope,
                            scope ? scope[FLYREC_SCOPE_KINDS] : 0, 1, stream);
}

/* The outlet as the device sees it, or 0. Another context may have pinned it already. */
static CUdeviceptr map_outlet(struct context *context, const struct outlet *outlet)
{
    CUdeviceptr address = PEEK(context->outlet_address);

    if (address)
        return address;
    cu.cuMemHostRegister(outlet->records.words, region_bytes(&outlet->records),
                         CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    if (cu.cuMemHostGetDevicePointer(&address, outlet->records.words, 0) != CUDA_SUCCESS)
        return 0;
    POKE(context->outlet_address, address);
    return address;
}

/* One for each stream, in which it is written and read in turn. */
static CUdeviceptr buffer_of(struct stream *stream, const struct outlet *outlet)
{
    if (!stream->points_buffer &&
        cu.cuMemAlloc(&stream->points_buffer, region_bytes(&outlet->records)) == CUDA_SUCCESS)
        cu.cuMemsetD32Async(stream->points_buffer, 0,
                            region_head_bytes(&outlet->records) / sizeof(uint32_t), stream->handle);
    return stream->points_buffer;
}

/* Sets the launch's outlet and transport, and returns the region's address; or records why not. */
static CUdeviceptr find_region(struct pointed_launch *launch, struct stream *stream,
                               uint64_t program)
{
    enum transport wanted = session_settings.transport;
    CUdeviceptr address = 0;
    struct error error;

    launch->outlet = points_outlet(stream->context->device, &error);
    if (launch->outlet && wanted != TRANSPORT_DBUF)
        address = map_outlet(stream->context, launch->outlet);
    launch->transport = address ? TRANSPORT_COMCH : TRANSPORT_DBUF;
    if (!launch->outlet)
        points_note_off(program, INSTRUMENTATION_FAILED, "%s", error.message);
    else if (!address && wanted == TRANSPORT_COMCH)
        points_note_off(program, INSTRUMENTATION_REFUSED,
                        "--sub-mode COMCH needs host memory that the device can write, and the "
                        "driver would not map it; use DBUF");
    else if (!address && !(address = buffer_of(stream, launch->outlet)))
        points_note_off(program, INSTRUMENTATION_FAILED, "the device has no memory for them");
    else
        points_note_on(program, launch->transport);
    return address;
}

static void end_launch(struct watch_errand *errand)
{
    struct pointed_launch *launch = (struct pointed_launch *)errand;

    outlet_end_launch(launch->outlet, launch->scope, launch->is_awaited);
    free(launch);
}

static struct pointed_launch *begin_launch(struct stream_command *command,
                                           const struct layout *layout, uint64_t number)
{
    const struct signature *signature = number ? layout->signature : NULL;
    struct pointed_launch *launch =
        command->stream->context->is_wanted && points_are_wanted_of(signature, number)
            ? malloc(sizeof *launch)
            : NULL;
    CUdeviceptr region = launch ? find_region(launch, command->stream, layout->program) : 0;

    if (!region) {
        free(launch);
        return NULL;
    }
    launch->errand.at_end = end_launch;
    launch->is_awaited = command->call->recorded;
    points_scope_init(launch->scope, &launch->outlet->records, command->id, signature, number);
    memcpy(&launch->scope[FLYREC_SCOPE_REGION], &region, sizeof region);
    outlet_begin(launch->outlet);
    command->digests += launch->is_awaited;
    return launch;
}

struct pointed_launch *cuda_points_prepare(struct stream_command *command,
                                           const struct held_kernel *kernels, size_t count,
                                           uint64_t number)
{
    struct pointed_launch *launch = NULL;
    const struct layout *last = NULL;

    if (!command->stream)
        return NULL;

    struct own_calls calls = own_calls_begin(command->stream->context->handle);

    for (const struct held_kernel *kernel = kernels; kernel < kernels + count; kernel++) {
        if (!kernel->layout || !kernel->layout->has_points || kernel->layout == last)
            continue;
        launch = last ? launch : begin_launch(command, kernel->layout, number);
        last = kernel->layout;
        set_scope(kernel, command->stream->handle, launch ? launch->scope : NULL);
    }
    own_calls_end(&calls);
    return launch;
}

/* The stream is idle, so a copy to pageable memory has ended when its call returns. */
static bool copy(void *context, size_t offset, size_t bytes, void *host, bool to_device)
{
    const struct stream *stream = context;
    CUdeviceptr address = stream->points_buffer + offset;

    if (to_device)
        return cu.cuMemsetD32Async(address, 0, bytes / sizeof(uint32_t), stream->handle) ==
               CUDA_SUCCESS;
    return cu.cuMemcpyDtoHAsync(host, address, bytes, stream->handle) == CUDA_SUCCESS &&
           cu.cuStreamSynchronize(stream->handle) == CUDA_SUCCESS;
}

static void drain(struct stream *stream, const struct pointed_launch *launch, uint64_t command)
{
    struct device_region mirror = launch->outlet->records;
    bool drained = false;

    mirror.words = calloc(1, region_bytes(&mirror));
    if (mirror.words && lock_patiently(&stream->lock)) {
        struct own_calls calls = own_calls_begin(stream->context->handle);

        drained =
            stream_drain(stream, FOR_LONG) && points_drain(launch->outlet, &mirror, copy, stream);
        own_calls_end(&calls);
        pthread_mutex_unlock(&stream->lock);
    }
    if (!drained)
        session_warn((int64_t)command,
                     "this launch's trace points could not be read; unless the device "
                     "has faulted, they come with the next launch in its stream");
    free(mirror.words);
}

bool cuda_points_run(struct stream_command *command, struct pointed_launch *launch)
{
    struct stream *stream = command->stream;
    bool is_live = launch->transport == TRANSPORT_COMCH, is_watched = is_live && command->watch;

    if (is_watched)
        command->watch->subject.errand = &launch->errand;

    bool succeeded = stream_command_run(command);

    if (succeeded && !is_live)
        drain(stream, launch, command->id);
    if (!succeeded || !is_watched)
        end_launch(&launch->errand);
    return succeeded;
}
