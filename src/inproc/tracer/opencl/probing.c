// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/probing.h"

#include "inproc/tracer/opencl/program.h"
#include "inproc/tracer/transfer.h"

#include <errno.h>
#include <stdlib.h>

struct table kernel_bindings;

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

/* Notes left by an earlier kernel with this handle do no harm: a launch needs all set anew. */
static void add_noted_buffers(struct probed *probed, const struct route *route, cl_kernel handle)
{
    const struct bindings *bindings = table_find(&kernel_bindings, (uintptr_t)handle);
    cl_uint count = 0;

    if (REAL(route, clGetKernelInfo)(handle, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL) ||
        count > (bindings ? bindings->capacity : 0)) {
        probed->request.buffer_count = FLYREC_ABSENT_32;
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (bindings->list[i].is_pointer || object_find(KIND_MEMORY, bindings->list[i].word))
            probed_add_buffer(probed, bindings->list[i].word);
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
        add_noted_buffers(probed, route, handle);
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

enum handler_mode probing_handler_mode(const struct function *function)
{
    void (*handler)(struct call *) = function->handler;

    /* A tool may attach later, and needs the program to have been given wrappers by then. */
    if (handler == on_get_function || handler == on_get_platform_function)
        return HANDLER_ALWAYS;
    if (handler == on_set_argument || handler == on_set_pointer_argument ||
        handler == on_clone_kernel || handler == on_create_memory || handler == on_import_memory)
        return HANDLER_NOTES_ONLY;
    return strncmp(function->name, "clEnqueue", strlen("clEnqueue")) == 0 || handler == on_finish ||
                   handler == on_wait
               ? HANDLER_IF_PROBED
               : HANDLER_NEVER;
}

void probing_bind_slowly(cl_kernel kernel, cl_uint index, struct probed_argument binding)
{
    struct bindings *bindings = table_claim(&kernel_bindings, (uintptr_t)kernel, sizeof *bindings);

    if (bindings && index >= bindings->capacity) {
        size_t capacity = 2 * (size_t)index + 8;
        struct probed_argument *list = realloc(bindings->list, capacity * sizeof *list);

        if (!list)
            return;
        memset(list + bindings->capacity, 0, (capacity - bindings->capacity) * sizeof *list);
        *bindings = (struct bindings){capacity, list};
    }
    if (bindings)
        bindings->list[index] = binding;
}

static void note_clone(cl_kernel original, cl_kernel clone)
{
    const struct bindings *bindings = table_find(&kernel_bindings, (uintptr_t)original);

    for (size_t i = 0; bindings && i < bindings->capacity; i++)
        probing_bind_slowly(clone, (cl_uint)i, bindings->list[i]);
}

void probing_note(const struct function *function, const void *args, uintptr_t result)
{
    const struct clSetKernelArgSVMPointer_args *pointer = args;
    int saved_errno = errno;

    if (function->result == RETURNS_STATUS ? (cl_int)result != CL_SUCCESS : !result)
        return;
    if (function->handler == on_set_argument)
        probing_note_argument(args);
    else if (function->handler == on_set_pointer_argument)
        probing_bind_slowly(pointer->kernel, pointer->arg_index,
                            (struct probed_argument){pointer->arg_value, true});
    else if (function->handler == on_clone_kernel)
        note_clone(*(const cl_kernel *)args, (cl_kernel)result);
    else
        object_create_numbered(KIND_MEMORY, (const void *)result, OBJECT_UNKNOWN);
    errno = saved_errno;
}
