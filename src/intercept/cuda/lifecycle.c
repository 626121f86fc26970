// SPDX-License-Identifier: MIT
/* The beginnings and ends of contexts, streams and captures. */
#include "intercept/cuda/allocations.h"
#include "intercept/cuda/command.h"
#include "intercept/cuda/own.h"
#include "intercept/cuda/waiting.h"

#include <stdlib.h>

/* The context that a device's ordinal, or a green context, stands for. */
static struct table aliases;

static void set_alias(uint64_t key, CUcontext context)
{
    CUcontext *alias = table_find(&aliases, key);

    if (context && (alias || (alias = table_add(&aliases, key, calloc(1, sizeof(CUcontext))))))
        POKE(*alias, context);
}

static CUcontext alias_of(uint64_t key)
{
    CUcontext *alias = table_find(&aliases, key);

    return alias ? PEEK(*alias) : NULL;
}

static void forget(CUcontext handle)
{
    struct context *context = context_find(handle);

    if (context) {
        watches_forget(context);
        context_forget(context);
    }
    if (handle)
        allocations_forget_those_of(handle);
}

void cuda_on_retain_primary(struct call *call)
{
    cuda_on_mention(call);
    set_alias((uint64_t)ARGS(call, cuDevicePrimaryCtxRetain)->dev, cuda_result(call));
}

void cuda_on_from_green_context(struct call *call)
{
    cuda_on_mention(call);
    set_alias((uintptr_t)ARGS(call, cuCtxFromGreenCtx)->hCtx, cuda_result(call));
}

/* The runtime may have retained it by a private interface. */
static CUcontext primary_of(CUdevice device)
{
    CUcontext known = alias_of((uint64_t)device);
    unsigned flags;
    int active = 0;

    if (!known && cu.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS &&
        active && cu.cuDevicePrimaryCtxRetain(&known, device) == CUDA_SUCCESS)
        cu.cuDevicePrimaryCtxRelease(device);
    return known;
}

/* Only the driver knows whether this is the last reference, so nothing may be waited for. */
void cuda_on_release_primary(struct call *call)
{
    CUdevice device = ARGS(call, cuDevicePrimaryCtxRelease)->dev;
    CUcontext handle = primary_of(device);
    unsigned flags;
    int active = 0;

    watches_sweep_all();
    if (!cuda_forward(call))
        return;
    cu.cuDevicePrimaryCtxGetState(device, &flags, &active);
    if (!active)
        forget(handle);
}

static void end_context(struct call *call, CUcontext handle, bool (*make_call)(struct call *))
{
    if (context_find(handle))
        wait_a_little(FOR_LONG);
    if (make_call(call))
        forget(handle);
}

void cuda_on_reset_primary(struct call *call)
{
    end_context(call, primary_of(ARGS(call, cuDevicePrimaryCtxReset)->dev), cuda_forward);
}

void cuda_on_destroy_context(struct call *call)
{
    end_context(call, ARGS(call, cuCtxDestroy)->ctx, cuda_destroy);
}

void cuda_on_destroy_green_context(struct call *call)
{
    end_context(call, alias_of((uintptr_t)ARGS(call, cuGreenCtxDestroy)->hCtx), cuda_forward);
}

void cuda_on_destroy_stream(struct call *call)
{
    stream_retire(ARGS(call, cuStreamDestroy)->hStream);
    cuda_destroy(call);
}

/* All that flyrec sets up for a stream is set up before it captures. */
void cuda_on_begin_capture(struct call *call)
{
    struct stream *stream = stream_of(call, stream_given(call));

    watches_sweep_all();
    captures_count(1);
    if (!cuda_forward(call))
        captures_count(-1);
    else if (stream)
        POKE(stream->captures, true);
}

void cuda_on_begin_capture_to_graph(struct call *call)
{
    struct object *graph =
        cuda_mention(KIND_GRAPH, ARGS(call, cuStreamBeginCaptureToGraph)->hGraph);

    cuda_on_begin_capture(call);
    if (graph && call->status == CUDA_SUCCESS)
        graph->lent = true;
}

/* A capture that has been spoilt ends with an error. */
void cuda_on_end_capture(struct call *call)
{
    struct stream *stream = stream_of(call, stream_given(call));
    bool captured = stream && stream_is_capturing(stream);

    cuda_forward(call);
    if (captured && !stream_is_capturing(stream))
        captures_count(-1);

    void *handle = cuda_result(call);
    const struct object *graph = object_find(KIND_GRAPH, handle);

    if (handle && !(graph && graph->lent && !object_is_released(graph)))
        cuda_number_result(call);
}
