// SPDX-License-Identifier: MIT
/* The beginnings and ends of contexts, streams and captures. */
#include "inproc/tracer/cuda/allocations.h"
#include "inproc/tracer/cuda/command.h"
#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/cuda/overlap.h"
#include "inproc/tracer/cuda/queue_budget.h"
#include "inproc/tracer/cuda/releases.h"

/* The context that a device's ordinal, or a green context, stands for. */
static struct table aliases;

static void set_alias(uint64_t key, CUcontext context)
{
    CUcontext *alias = context ? table_claim(&aliases, key, sizeof(CUcontext)) : NULL;

    if (alias)
        POKE(*alias, context);
}

static CUcontext alias_of(uint64_t key)
{
    CUcontext *alias = table_find(&aliases, key);

    return alias ? PEEK(*alias) : NULL;
}

/* `make_call` returns whether the context has gone. */
static void end_context(struct call *call, CUcontext handle, enum wait_timeout timeout,
                        bool (*make_call)(struct call *))
{
    struct context *context = context_find(handle);

    if (context) {
        wait_until_idle(context, timeout);
        context_begin_closing(context);
    }

    bool has_gone = make_call(call);

    if (context && has_gone) {
        releases_forget(context);
        watches_forget(context);
        context_forget(context);
    }
    if (context)
        context_end_closing(context);
    if (handle && has_gone)
        allocations_forget_those_of(handle, call);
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

/* The runtime may have retained the primary context through a private interface, unseen. */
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

/* Only the driver knows whether it is the last reference. */
static bool release_primary(struct call *call)
{
    unsigned flags;
    int active = 0;

    if (!cuda_forward(call))
        return false;
    cu.cuDevicePrimaryCtxGetState(ARGS(call, cuDevicePrimaryCtxRelease)->dev, &flags, &active);
    return !active;
}

void cuda_on_release_primary(struct call *call)
{
    end_context(call, primary_of(ARGS(call, cuDevicePrimaryCtxRelease)->dev), WAIT_SHORT,
                release_primary);
}

void cuda_on_reset_primary(struct call *call)
{
    end_context(call, primary_of(ARGS(call, cuDevicePrimaryCtxReset)->dev), WAIT_LONG,
                cuda_forward);
}

void cuda_on_attach(struct call *call)
{
    if (cuda_forward(call))
        object_add_references(cuda_mention(KIND_CONTEXT, cuda_result(call)), 1);
}

void cuda_on_destroy_context(struct call *call)
{
    if (call_is(call, CU_cuCtxDetach) && object_add_references(call_subject(call), 0) > 1)
        cuda_destroy(call);
    else
        end_context(call, ARGS(call, cuCtxDestroy)->ctx, WAIT_LONG, cuda_destroy);
}

void cuda_on_destroy_green_context(struct call *call)
{
    end_context(call, alias_of((uintptr_t)ARGS(call, cuGreenCtxDestroy)->hCtx), WAIT_LONG,
                cuda_forward);
}

void cuda_on_create_stream(struct call *call)
{
    if (cuda_create(call))
        queue_budget_note_stream();
}

void cuda_on_destroy_stream(struct call *call)
{
    overlap_close_all(NULL);
    stream_retire(ARGS(call, cuStreamDestroy)->hStream);
    cuda_destroy(call);
}

/* flyrec sets the stream up now, since its calls would be illegal during the capture. */
void cuda_on_begin_capture(struct call *call)
{
    struct cuda_stream *stream = stream_of(call, call_queue(call));

    overlap_close_all(NULL);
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
        POKE(graph->borrowed, true); /* so that the end of the capture does not number it anew */
}

/* An invalidated capture also ends here, though with an error. */
void cuda_on_end_capture(struct call *call)
{
    struct cuda_stream *stream = stream_of(call, call_queue(call));
    bool captured = stream && stream_is_capturing(stream);

    cuda_forward(call);
    if (captured && !stream_is_capturing(stream))
        captures_count(-1);

    void *handle = cuda_result(call);
    const struct object *graph = object_find(KIND_GRAPH, handle);

    if (handle && !(graph && PEEK(graph->borrowed) && !object_is_released(graph)))
        cuda_number_result(call);
}
