// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/graph_unroll.h"

#include "inproc/tracer/cuda/command.h"
#include "inproc/tracer/cuda/fault.h"
#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/cuda/routes.h"

#include <inttypes.h>

#define OTHER_CONTEXT "it has a node of another context than its stream's"

/* Makes a call for the program. The arguments are those of the function. */
#define CALL_INSIDE(call, symbol, ...) \
    cuda_call_inside(call, CU_##symbol, &(struct symbol##_args){__VA_ARGS__})

static const char *obstacle_to_all;

void graph_unroll_forbid(const char *obstacle)
{
    POKE(obstacle_to_all, obstacle);
}

void graph_unroll_prepare(struct graph_instance *instance, CUgraphExec handle)
{
    uint64_t flags = 0;

    if (cu.cuGraphExecGetFlags(handle, &flags) != CUDA_SUCCESS)
        instance->steps.obstacle = "the driver does not give its flags";
    /* A kernel that launches a graph must itself run in one, and nothing shows which kernels do. */
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        graph_unroll_forbid("the program's kernels may launch graphs");
    instance->uses_priorities = flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
}

/* The limit is checked when a node is made, and the program may have lowered it since. */
static bool exceeds_shared_limit(const struct launch_params *kernel)
{
    cuFuncGetAttribute_real *ask = cuda_route_link(CU_cuFuncGetAttribute, 0);
    CUfunction_attribute which = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUfunction function;
    int limit;

    return kernel->shape.shared_bytes && ask &&
           (ask(&limit, which, kernel->function) == CUDA_SUCCESS ||
            (cu.cuKernelGetFunction(&function, (CUkernel)kernel->function) == CUDA_SUCCESS &&
             ask(&limit, which, function) == CUDA_SUCCESS)) &&
           kernel->shape.shared_bytes > (uint32_t)limit;
}

static const char *obstacle_of_kernel(const struct graph_step *step,
                                      const struct launch_params *kernel,
                                      const struct context *context)
{
    if (!kernel || !kernel->layout || kernel->layout->is_unknown || kernel->layout->may_change)
        return "the driver does not say what a kernel's parameters are";
    if (step->kernel.context && step->kernel.context != context->handle)
        return OTHER_CONTEXT;
    return exceeds_shared_limit(kernel)
               ? "a kernel's limit of shared memory is now below what its node uses"
               : NULL;
}

static bool is_on_other_device(CUdeviceptr address, const struct context *context)
{
    int ordinal;

    return cu.cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address) ==
               CUDA_SUCCESS &&
           ordinal != context->ordinal;
}

/* The kernel that a step runs, or NULL. `*next` counts the kernels of the steps before it. */
static const struct launch_params *kernel_of(const struct graph_instance *instance,
                                             const struct graph_step *step, size_t *next)
{
    return step->type == CU_GRAPH_NODE_TYPE_KERNEL && *next < instance->count
               ? &instance->kernels[(*next)++]
               : NULL;
}

/* All is checked before the first step runs, since the driver cannot run the rest of a graph. */
static const char *find_obstacle(const struct graph_instance *instance,
                                 const struct context *context)
{
    const char *obstacle =
        instance->steps.obstacle ? instance->steps.obstacle : PEEK(obstacle_to_all);

    for (size_t i = 0, next = 0; !obstacle && i < instance->steps.count; i++) {
        const struct graph_step *step = &instance->steps.list[i];
        const struct launch_params *kernel = kernel_of(instance, step, &next);

        if (step->disabled)
            continue;
        if (step->obstacle)
            obstacle = step->obstacle;
        else if (step->type == CU_GRAPH_NODE_TYPE_KERNEL)
            obstacle = obstacle_of_kernel(step, kernel, context);
        else if (step->type == CU_GRAPH_NODE_TYPE_MEMSET &&
                 is_on_other_device(step->fill.dst, context))
            obstacle = OTHER_CONTEXT;
    }
    return obstacle;
}

static CUresult run_kernel(const struct call *call, const struct graph_step *step,
                           const struct launch_params *kernel, bool uses_priority, CUstream stream)
{
    const struct launch_shape *shape = &kernel->shape;
    size_t bytes = kernel->arguments.packed.size;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)kernel->arguments.packed.data,
                     CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, NULL};
    CUlaunchConfig config = {.gridDimX = shape->grid[0],
                             .gridDimY = shape->grid[1],
                             .gridDimZ = shape->grid[2],
                             .blockDimX = shape->block[0],
                             .blockDimY = shape->block[1],
                             .blockDimZ = shape->block[2],
                             .sharedMemBytes = shape->shared_bytes,
                             .hStream = stream,
                             .attrs = step->kernel.attributes,
                             .numAttrs = step->kernel.attribute_count};

    if (!uses_priority && config.numAttrs &&
        config.attrs[config.numAttrs - 1].id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        config.numAttrs--;
    return CALL_INSIDE(call, cuLaunchKernelEx, &config, kernel->function, NULL,
                       bytes ? extra : NULL);
}

/* A copy of one row takes the function that the program is likely to have captured. */
static CUresult run_copy(const struct call *call, const CUDA_MEMCPY3D *copy, CUstream stream)
{
    bool from_host = copy->srcMemoryType == CU_MEMORYTYPE_HOST,
         to_host = copy->dstMemoryType == CU_MEMORYTYPE_HOST;
    CUdeviceptr from =
                    (from_host ? (CUdeviceptr)copy->srcHost : copy->srcDevice) + copy->srcXInBytes,
                to = (to_host ? (CUdeviceptr)copy->dstHost : copy->dstDevice) + copy->dstXInBytes;
    size_t bytes = copy->WidthInBytes;

    if (copy->Height != 1 || copy->Depth != 1 || copy->srcY || copy->srcZ || copy->dstY ||
        copy->dstZ || copy->srcMemoryType == CU_MEMORYTYPE_ARRAY ||
        copy->dstMemoryType == CU_MEMORYTYPE_ARRAY)
        return CALL_INSIDE(call, cuMemcpy3DAsync_v2, copy, stream);
    if (from_host && copy->dstMemoryType == CU_MEMORYTYPE_DEVICE)
        return CALL_INSIDE(call, cuMemcpyHtoDAsync_v2, to, (const void *)from, bytes, stream);
    if (to_host && copy->srcMemoryType == CU_MEMORYTYPE_DEVICE)
        return CALL_INSIDE(call, cuMemcpyDtoHAsync_v2, (void *)to, from, bytes, stream);
    return CALL_INSIDE(call, cuMemcpyAsync, to, from, bytes, stream);
}

static CUresult run_fill(const struct call *call, const CUDA_MEMSET_NODE_PARAMS *fill,
                         CUstream stream)
{
#define FILL_WITH(bits)                                                                      \
    (fill->height == 1                                                                       \
         ? CALL_INSIDE(call, cuMemsetD##bits##Async, fill->dst, (uint##bits##_t)fill->value, \
                       fill->width, stream)                                                  \
         : CALL_INSIDE(call, cuMemsetD2D##bits##Async, fill->dst, fill->pitch,               \
                       (uint##bits##_t)fill->value, fill->width, fill->height, stream))

    return fill->elementSize == 1   ? FILL_WITH(8)
           : fill->elementSize == 2 ? FILL_WITH(16)
                                    : FILL_WITH(32);
}

static CUresult run_steps(const struct call *call, const struct graph_instance *instance,
                          CUstream stream)
{
    CUresult status = CUDA_SUCCESS;

    for (size_t i = 0, next = 0; status == CUDA_SUCCESS && i < instance->steps.count; i++) {
        const struct graph_step *step = &instance->steps.list[i];
        const struct launch_params *kernel = kernel_of(instance, step, &next);

        if (step->disabled)
            continue;
        call_context.site = stack_site_number(step->site);
        status = kernel ? run_kernel(call, step, kernel, instance->uses_priorities, stream)
                 : step->type == CU_GRAPH_NODE_TYPE_MEMCPY ? run_copy(call, &step->copy, stream)
                                                           : run_fill(call, &step->fill, stream);
        call_context.site = 0;
    }
    return status;
}

/*
 * The driver runs the launches of one executable graph one after the other, whatever their streams.
 * An event does that here. It is never destroyed, since its context may be gone before the graph.
 */
static void mark_end(const struct call *call, struct graph_instance *instance,
                     const struct cuda_stream *stream)
{
    struct internal_calls calls = internal_calls_begin(stream->context->handle);

    if ((!instance->last_end || instance->last_stream->context != stream->context) &&
        cu.cuEventCreate(&instance->last_end, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS)
        cuda_adopt_event(instance->last_end);
    instance->last_stream = stream;
    instance->last_stream_number = stream->number;
    if (instance->last_end)
        CALL_INSIDE(call, cuEventRecord, instance->last_end, stream->handle);
    internal_calls_end(&calls);
}

static void await_last_end(const struct call *call, const struct graph_instance *instance,
                           const struct cuda_stream *stream)
{
    if (instance->last_end &&
        (stream != instance->last_stream || stream->number != instance->last_stream_number))
        CALL_INSIDE(call, cuStreamWaitEvent, stream->handle, instance->last_end, 0);
}

static void unroll(struct call *call, struct graph_instance *instance,
                   const struct cuda_stream *stream)
{
    cuda_enter(call);
    call_record_site(call);

    struct internal_calls calls = internal_calls_begin(stream->context->handle);

    await_last_end(call, instance, stream);
    call->status = (int32_t)run_steps(call, instance, stream->handle);
    call->result = (uintptr_t)call->status;
    internal_calls_end(&calls);
    if (status_is_fault(call->status))
        return;
    mark_end(call, instance, stream);
    if (call->status == CUDA_SUCCESS)
        return;
    instance->last_notice = instance->steps.obstacle = "the driver has refused one of its nodes";
    session_warn(OBJECT_NONE,
                 WHOLE_GRAPH_NOTICE "a graph whole from now on: the driver has refused one of its "
                                    "nodes, and the later ones have not run");
}

void graph_unroll_launch(struct call *call, struct graph_instance *instance, CUstream handle)
{
    struct cuda_stream *stream = stream_of(call, handle);

    /* The driver has its own answer to either. */
    if (!stream || stream_is_capturing(stream)) {
        launch_together(call, handle, instance->kernels, instance->count);
        return;
    }

    struct internal_calls calls = internal_calls_begin(stream->context->handle);
    const char *obstacle = find_obstacle(instance, stream->context);

    internal_calls_end(&calls);
    if (!obstacle) {
        unroll(call, instance, stream);
        return;
    }
    if (obstacle != instance->last_notice)
        session_warn(OBJECT_NONE, WHOLE_GRAPH_NOTICE "executable graph #%" PRId64 " whole: %s",
                     object_number(KIND_BATCH, ARGS(call, cuGraphLaunch)->hGraphExec), obstacle);
    instance->last_notice = obstacle;
    await_last_end(call, instance, stream);
    launch_together(call, handle, instance->kernels, instance->count);
    /* A later launch may be unrolled. */
    if (call->status == CUDA_SUCCESS && instance->last_end)
        mark_end(call, instance, stream);
}
