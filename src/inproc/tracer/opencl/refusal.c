// SPDX-License-Identifier: MIT
/* The rules of memory objects, transfers, wait lists and kernels' names. */
#include "inproc/tracer/opencl/refusal.h"

#include "inproc/tracer/opencl/program.h"

#include <inttypes.h>

#define MAX_NAMES_BYTES 4096

uint64_t device_limit(const struct call *call, const struct device *device, cl_device_info name,
                      size_t size)
{
    uint8_t answer[sizeof(uint64_t)] = {0};

    if (!device || REAL(call->route, clGetDeviceInfo)(device->handle, name, size, answer, NULL))
        return 0;
    return load_unsigned(answer, size);
}

static const struct device *device_in(const struct call *call, cl_context context)
{
    const struct object *object = object_find(KIND_CONTEXT, context);

    return object && !object_is_released(object) ? device_of_context(call->route, context) : NULL;
}

static const struct device *device_of_call(const struct call *call)
{
    return device_in(call, (cl_context)argument_named(call, "context"));
}

static const struct memory *memory_named(const struct call *call, const char *names)
{
    return object_live_state(KIND_MEMORY, (void *)argument_named(call, names));
}

static void explain_size(const struct call *call)
{
    uint64_t size = argument_named(call, "size");
    uint64_t most =
        device_limit(call, device_of_call(call), CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof(cl_ulong));

    if (most && size > most)
        BLAME(call,
              "%" PRIu64 " bytes are more than the device's largest allocation of %" PRIu64
              " (CL_DEVICE_MAX_MEM_ALLOC_SIZE)",
              size, most);
    else if (!size && call->status == CL_INVALID_BUFFER_SIZE)
        BLAME(call, "a buffer cannot have 0 bytes");
}

static void explain_host_pointer(const struct call *call)
{
    bool is_needed = argument_named(call, "flags") & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR);

    if (is_needed && !argument_named(call, "host_ptr"))
        BLAME(call, "CL_MEM_USE_HOST_PTR and CL_MEM_COPY_HOST_PTR need a host_ptr, and it is NULL");
    else if (!is_needed && argument_named(call, "host_ptr"))
        BLAME(call, "a host_ptr needs CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR in the flags");
}

static void explain_image_size(const struct call *call)
{
    const cl_image_desc *shape = (const void *)argument_named(call, "image_desc");

    if (!shape || shape->image_type != CL_MEM_OBJECT_IMAGE2D)
        return;

    const struct device *device = device_of_call(call);
    uint64_t width = device_limit(call, device, CL_DEVICE_IMAGE2D_MAX_WIDTH, sizeof(size_t)),
             height = device_limit(call, device, CL_DEVICE_IMAGE2D_MAX_HEIGHT, sizeof(size_t));

    if (width && height && (shape->image_width > width || shape->image_height > height))
        BLAME(call, "an image of %zux%zu is over the device's limit of %" PRIu64 "x%" PRIu64,
              shape->image_width, shape->image_height, width, height);
}

static void explain_alignment(const struct call *call, const struct memory *parent, size_t origin)
{
    cl_context context = NULL;

    (void)REAL(call->route, clGetMemObjectInfo)(parent->handle, CL_MEM_CONTEXT, sizeof(cl_context),
                                                &context, NULL);

    uint64_t bits = device_limit(call, device_in(call, context), CL_DEVICE_MEM_BASE_ADDR_ALIGN,
                                 sizeof(cl_uint)),
             bytes = bits / 8;

    if (bytes && origin % bytes)
        BLAME(call,
              "a sub-buffer's origin must be a multiple of %" PRIu64
              " bytes on this device (CL_DEVICE_MEM_BASE_ADDR_ALIGN), and %zu is not",
              bytes, origin);
}

static void explain_sub_buffer(const struct call *call)
{
    const struct clCreateSubBuffer_args *args = call->args;
    const struct memory *parent = memory_named(call, "buffer");
    const cl_buffer_region *region = args->buffer_create_info;

    if (!parent || !region || args->buffer_create_type != CL_BUFFER_CREATE_TYPE_REGION)
        return;
    if (call->status == CL_MISALIGNED_SUB_BUFFER_OFFSET)
        explain_alignment(call, parent, region->origin);
    else if (parent->root != parent->object->number)
        BLAME(call, "buffer #%" PRId64 " is a sub-buffer, and cannot have sub-buffers of its own",
              parent->object->number);
    else if (region->size > parent->bytes || region->origin > parent->bytes - region->size)
        BLAME(call,
              "%zu bytes at offset %zu go past the end of buffer #%" PRId64 ", which has %" PRIu64,
              region->size, region->origin, parent->object->number, parent->bytes);
    else if (!region->size)
        BLAME(call, "a sub-buffer cannot have 0 bytes");
}

static void explain_host_access(const struct call *call)
{
    const struct memory *memory = memory_named(call, "buffer image");
    uint64_t mapping = argument_named(call, "map_flags");
    bool reads = strstr(call->function->name, "Read") || (mapping & CL_MAP_READ),
         writes = strstr(call->function->name, "Write") || (mapping & ~(uint64_t)CL_MAP_READ);
    uint64_t flags = memory && (reads || writes) ? memory->flags : 0;
    const char *obstacle = flags & CL_MEM_HOST_NO_ACCESS               ? "CL_MEM_HOST_NO_ACCESS"
                           : reads && (flags & CL_MEM_HOST_WRITE_ONLY) ? "CL_MEM_HOST_WRITE_ONLY"
                           : writes && (flags & CL_MEM_HOST_READ_ONLY) ? "CL_MEM_HOST_READ_ONLY"
                                                                       : NULL;

    if (obstacle)
        BLAME(call, "%s #%" PRId64 " was created with %s",
              memory->kind == MEMORY_IMAGE ? "image" : "buffer", memory->object->number, obstacle);
}

/* transfer_record() has warned of a transfer that is out of range, unless it was recorded late. */
static void explain_transfer(const struct call *call)
{
    uint64_t size = argument_named(call, "size"), offset = argument_named(call, "offset"),
             pattern = argument_named(call, "pattern_size");
    const struct memory *memory = memory_named(call, "buffer");
    const size_t *region = (const size_t *)argument_named(call, "region");

    if (region && (!region[0] || !region[1] || !region[2]))
        BLAME(call, "the region is %zux%zux%zu, and must be at least 1 on each of its three axes",
              region[0], region[1], region[2]);
    else if (pattern && (pattern > 128 || (pattern & (pattern - 1))))
        BLAME(call, "a pattern has 1, 2, 4, 8, 16, 32, 64 or 128 bytes, and not %" PRIu64, pattern);
    else if (pattern && (size % pattern || offset % pattern))
        BLAME(call,
              "the offset %" PRIu64 " and the size %" PRIu64
              " must be multiples of the pattern's %" PRIu64 " bytes",
              offset, size, pattern);
    else if (call->recorded_late && memory && size &&
             (size > memory->bytes || offset > memory->bytes - size))
        BLAME(call,
              "%" PRIu64 " bytes at offset %" PRIu64 " go past the end of buffer #%" PRId64
              ", which has %" PRIu64,
              size, offset, memory->object->number, memory->bytes);
}

static void explain_overlap(const struct call *call)
{
    const struct memory *source = memory_named(call, "src_buffer"),
                        *target = memory_named(call, "dst_buffer");
    uint64_t size = argument_named(call, "size");

    if (source && target && size && source->root == target->root)
        BLAME(call,
              "the %" PRIu64 " bytes at offset %" PRIu64 " of buffer #%" PRId64
              " overlap their copy at offset %" PRIu64,
              size, source->root_offset + argument_named(call, "src_offset"), source->root,
              target->root_offset + argument_named(call, "dst_offset"));
}

static void explain_wait_list(const struct call *call)
{
    uint64_t count = argument_named(call, "num_events_in_wait_list");
    bool has_list = argument_named(call, "event_wait_list");

    if (count && !has_list)
        BLAME(call, "the wait list is NULL, so its length must be 0, and not %" PRIu64, count);
    else if (!count && has_list)
        BLAME(call, "a wait list of 0 events must be NULL");
}

static void explain_kernel_name(const struct call *call)
{
    cl_program handle = (cl_program)argument_named(call, "program");
    const struct program *program = object_live_state(KIND_PROGRAM, handle);
    char names[MAX_NAMES_BYTES] = "";

    /* The query came with OpenCL 1.2, as argument information did. */
    if (program && !program->predates_argument_info &&
        REAL(call->route, clGetProgramInfo)(handle, CL_PROGRAM_KERNEL_NAMES, sizeof names - 1,
                                            names, NULL) == CL_SUCCESS)
        BLAME(call, "the program's kernels are: %s", *names ? names : "none");
}

static void explain_allocation(const struct call *call)
{
    if (call->function == &functions[FN_clCreateSubBuffer])
        explain_sub_buffer(call);
    else if (call->status == CL_INVALID_HOST_PTR)
        explain_host_pointer(call);
    else if (call->status == CL_INVALID_IMAGE_SIZE)
        explain_image_size(call);
    else if (call->status == CL_INVALID_BUFFER_SIZE ||
             status_is_out_of_memory(&opencl_api, call->status))
        explain_size(call);
}

void refusal_explain(const struct call *call)
{
    const struct function *function = call->function;

    if (call->status == CL_INVALID_EVENT_WAIT_LIST)
        explain_wait_list(call);
    else if (call->status == CL_INVALID_KERNEL_NAME)
        explain_kernel_name(call);
    else if (function == &functions[FN_clSetKernelArg])
        refusal_explain_argument(call);
    else if (function->class == CLASS_KERNEL)
        refusal_explain_launch(call);
    else if (function->class == CLASS_ALLOCATION)
        explain_allocation(call);
    else if (function->class == CLASS_TRANSFER && call->status == CL_INVALID_VALUE)
        explain_transfer(call);
    else if (function->class == CLASS_TRANSFER && call->status == CL_INVALID_OPERATION)
        explain_host_access(call);
    else if (call->status == CL_MEM_COPY_OVERLAP)
        explain_overlap(call);
}
