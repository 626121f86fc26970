// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/probing.h"

#include "inproc/tracer/opencl/program.h"
#include "inproc/tracer/transfer.h"

#include <stdlib.h>

struct probed *probing_begin(struct call *call, cl_command_queue queue)
{
    clGetCommandQueueInfo_real *ask = REAL(call->route, clGetCommandQueueInfo);
    struct probed *probed = probed_new(call, FLYREC_API_OPENCL);
    cl_context context = NULL;
    cl_device_id device;
    cl_uint megahertz = 0;

    if (!probed || !queue)
        return probed;
    if (!ask(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL) &&
        !ask(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL))
        (void)REAL(call->route, clGetDeviceInfo)(device, CL_DEVICE_MAX_CLOCK_FREQUENCY,
                                                 sizeof megahertz, &megahertz, NULL);
    probed->request.context = (uintptr_t)context;
    probed->request.queue = (uintptr_t)queue;
    probed->frequency = megahertz ? megahertz : FLYREC_ABSENT;
    return probed;
}

static void add_known_buffers(struct probed *probed, const struct kernel *kernel)
{
    for (size_t i = 0; i < kernel->signature->count; i++) {
        const struct argument_value *value = &kernel->values[i];
        const struct memory *memory = argument_live_memory(value);

        if (memory)
            probed_add_buffer(probed, (const char *)memory->handle +
                                          (memory_has_address(memory->kind) ? value->offset : 0));
        else if (value->kind == ARGUMENT_POINTER)
            probed_add_buffer(probed, (const void *)load_unsigned(value->bytes, value->size));
    }
}

void probing_describe_launch(struct probed *probed, const struct route *route, cl_kernel handle,
                             struct span global_sizes)
{
    const struct kernel *kernel = object_state(KIND_KERNEL, handle);

    if (kernel && kernel->signature) {
        probed_describe_launch(probed, kernel->signature->name, work_items_of(global_sizes));
        add_known_buffers(probed, kernel);
    } else if (handle) {
        char *name = program_kernel_name(route, handle);

        probed_describe_launch(probed, name ? name : "", work_items_of(global_sizes));
        probed->request.buffer_count = FLYREC_ABSENT_32;
        free(name);
    }
}

/* The pixel size of an image that flyrec does not know; 1 for any other memory. */
static size_t ask_for_pixel_bytes(const struct route *route, const struct transfer_side *side)
{
    cl_mem_object_type type;
    size_t bytes = 1;

    if (side->handle && !side->memory &&
        !REAL(route, clGetMemObjectInfo)(side->handle, CL_MEM_TYPE, sizeof type, &type, NULL) &&
        type != CL_MEM_OBJECT_BUFFER)
        (void)REAL(route, clGetImageInfo)(side->handle, CL_IMAGE_ELEMENT_SIZE, sizeof bytes, &bytes,
                                          NULL);
    return bytes;
}

void probing_describe_transfer(struct probed *probed, const struct route *route,
                               struct transfer_request *transfer)
{
    if (transfer->region)
        transfer->bytes *= max_u64(ask_for_pixel_bytes(route, &transfer->source),
                                   ask_for_pixel_bytes(route, &transfer->target));
    probed_describe_transfer(probed, transfer);
    if (probed->request.buffer_count)
        return;
    /* Shared memory that flyrec does not know: in a copy, either side may be the host's. */
    if (transfer->direction == DIRECTION_COPY)
        probed->request.buffer_count = FLYREC_ABSENT_32;
    else
        probed_add_buffer(probed, transfer->source.address ? transfer->source.address
                                                           : transfer->target.address);
}
