// SPDX-License-Identifier: MIT
#include "intercept/opencl/stages.h"

#include "intercept/opencl/queue.h"

/* Relaxed: the total guards no data. */
static uint64_t staged_bytes;

struct chain {
    const struct route *route;
    cl_command_buffer_khr batch;
    cl_command_queue named_queue; /* as the program named it: mostly NULL */
    cl_context context;
    void *copy_buffer, *copy_image;
    bool revised;
    cl_uint count; /* of what the next command waits for */
    const cl_uint *waits;
    cl_uint last;
};

static void go_on_from(struct chain *chain, cl_uint point)
{
    chain->last = point;
    chain->waits = &chain->last;
    chain->count = 1;
}

static cl_int record_copy(const struct chain *chain, const struct memory *from, cl_mem to,
                          cl_uint *point)
{
    static const size_t origin[3];
    const size_t region[3] = {from->pixels[0], from->pixels[1], from->pixels[2]};
    cl_mem source = from->backing ? from->backing : from->handle;
    bool is_image = from->kind == MEMORY_IMAGE && !from->backing;

    if (is_image && chain->revised)
        return ((clCommandCopyImageToBufferKHR_revised_real *)chain->copy_image)(
            chain->batch, chain->named_queue, NULL, source, to, origin, region, 0, chain->count,
            chain->waits, point, NULL);
    if (is_image)
        return ((clCommandCopyImageToBufferKHR_real *)chain->copy_image)(
            chain->batch, chain->named_queue, source, to, origin, region, 0, chain->count,
            chain->waits, point, NULL);
    if (chain->revised)
        return ((clCommandCopyBufferKHR_revised_real *)chain->copy_buffer)(
            chain->batch, chain->named_queue, NULL, source, to, 0, 0, from->bytes, chain->count,
            chain->waits, point, NULL);
    return ((clCommandCopyBufferKHR_real *)chain->copy_buffer)(
        chain->batch, chain->named_queue, source, to, 0, 0, from->bytes, chain->count, chain->waits,
        point, NULL);
}

static cl_mem stage(struct chain *chain, const struct memory *memory)
{
    cl_mem buffer = NULL;
    cl_uint point;

    if (__atomic_add_fetch(&staged_bytes, memory->bytes, __ATOMIC_RELAXED) <= STAGES_BUDGET &&
        memory->kind != MEMORY_SHARED)
        buffer = REAL(chain->route, clCreateBuffer)(chain->context, 0, memory->bytes, NULL, NULL);
    if (buffer && record_copy(chain, memory, buffer, &point) == CL_SUCCESS) {
        go_on_from(chain, point);
        return buffer;
    }
    if (buffer)
        REAL(chain->route, clReleaseMemObject)(buffer);
    __atomic_sub_fetch(&staged_bytes, memory->bytes, __ATOMIC_RELAXED);
    return NULL;
}

static bool find_functions(struct chain *chain, cl_command_queue handle)
{
    const struct route *route = chain->route;
    const struct queue *queue = object_state(KIND_QUEUE, handle);
    cl_platform_id platform = queue && queue->device ? queue->device->platform : NULL;
    enum function_index form = route_choose_form(route, platform, "clCommandCopyBufferKHR");

    if (form == FUNCTION_COUNT)
        return false;
    chain->revised = form == FN_clCommandCopyBufferKHR_revised;
    chain->copy_buffer =
        REAL(route, clGetExtensionFunctionAddressForPlatform)(platform, "clCommandCopyBufferKHR");
    chain->copy_image = REAL(route, clGetExtensionFunctionAddressForPlatform)(
        platform, "clCommandCopyImageToBufferKHR");
    return chain->copy_buffer && chain->copy_image &&
           REAL(route, clGetCommandQueueInfo)(handle, CL_QUEUE_CONTEXT, sizeof(cl_context),
                                              &chain->context, NULL) == CL_SUCCESS;
}

void stages_record_launch(struct call *call, cl_command_queue queue, struct reach *reach)
{
    struct clCommandNDRangeKernelKHR_args *args = call->args, given = *args;
    struct chain chain = {call->route, args->command_buffer, args->command_queue,
                          .count = args->num_sync_points_in_wait_list,
                          .waits = args->sync_point_wait_list};
    cl_uint point = 0;

    /* The arguments of a mutable launch change without flyrec's knowing. */
    if (args->mutable_handle || !find_functions(&chain, queue)) {
        call_forward(call);
        return;
    }
    for (size_t i = 0; i < reach->count; i++)
        reach->regions[i].stages[0] = stage(&chain, &reach->regions[i].memory);
    args->num_sync_points_in_wait_list = chain.count;
    args->sync_point_wait_list = chain.waits;
    args->sync_point = &point;
    call_forward(call);
    *args = given;
    if (call->status != CL_SUCCESS)
        return;
    go_on_from(&chain, point);
    for (size_t i = 0; i < reach->count; i++)
        reach->regions[i].stages[1] = stage(&chain, &reach->regions[i].memory);
    if (args->sync_point)
        *args->sync_point = chain.last;
}

void stages_release(const struct route *route, struct reach *reach)
{
    for (size_t i = 0; i < 2 * reach->count; i++) {
        const struct region *region = &reach->regions[i / 2];

        if (!region->stages[i % 2])
            continue;
        REAL(route, clReleaseMemObject)(region->stages[i % 2]);
        __atomic_sub_fetch(&staged_bytes, region->memory.bytes, __ATOMIC_RELAXED);
    }
}
