// SPDX-License-Identifier: MIT
/* The creation and release of buffers, images and pipes. */
#include "inproc/tracer/objects/host_memory.h"
#include "inproc/tracer/opencl/gather.h"
#include "inproc/tracer/opencl/pending_reads.h"
#include "inproc/tracer/sites/sites.h"

#include <inttypes.h>
#include <stdio.h>

#define HOST_ACCESS_FLAGS (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY)

/* `query` is clGetMemObjectInfo or clGetImageInfo. Returns 0 if the query fails. */
static uint64_t ask(clGetMemObjectInfo_real *query, cl_mem handle, cl_uint name, size_t size)
{
    uint64_t answer = 0;

    return query(handle, name, size, &answer, NULL) == CL_SUCCESS ? answer : 0;
}

static enum scalar_type channel_type(cl_channel_type type)
{
    switch (type) {
    case CL_SNORM_INT8:
    case CL_SIGNED_INT8:
        return SCALAR_I8;
    case CL_UNORM_INT8:
    case CL_UNSIGNED_INT8:
        return SCALAR_U8;
    case CL_SNORM_INT16:
    case CL_SIGNED_INT16:
        return SCALAR_I16;
    case CL_UNORM_INT16:
    case CL_UNSIGNED_INT16:
        return SCALAR_U16;
    case CL_SIGNED_INT32:
        return SCALAR_I32;
    case CL_UNSIGNED_INT32:
        return SCALAR_U32;
    case CL_HALF_FLOAT:
        return SCALAR_HALF;
    case CL_FLOAT:
        return SCALAR_FLOAT;
    default:
        return SCALAR_UNKNOWN;
    }
}

static void describe_image(const struct route *route, struct memory *image, cl_mem_object_type type)
{
    clGetImageInfo_real *query = REAL(route, clGetImageInfo);
    uint64_t *pixels = image->pixels;
    cl_image_format format = {0};
    int length = 0;

    query(image->handle, CL_IMAGE_FORMAT, sizeof format, &format, NULL);
    image->pixel_bytes = ask(query, image->handle, CL_IMAGE_ELEMENT_SIZE, sizeof(size_t));
    pixels[0] = ask(query, image->handle, CL_IMAGE_WIDTH, sizeof(size_t));
    if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY)
        pixels[1] = ask(query, image->handle, CL_IMAGE_ARRAY_SIZE, sizeof(size_t));
    else if (type != CL_MEM_OBJECT_IMAGE1D && type != CL_MEM_OBJECT_IMAGE1D_BUFFER)
        pixels[1] = ask(query, image->handle, CL_IMAGE_HEIGHT, sizeof(size_t));
    if (type == CL_MEM_OBJECT_IMAGE2D_ARRAY || type == CL_MEM_OBJECT_IMAGE3D)
        pixels[2] = ask(query, image->handle,
                        type == CL_MEM_OBJECT_IMAGE3D ? CL_IMAGE_DEPTH : CL_IMAGE_ARRAY_SIZE,
                        sizeof(size_t));
    if (type == CL_MEM_OBJECT_IMAGE1D_BUFFER)
        image->backing = (void *)ask(query, image->handle, CL_IMAGE_BUFFER, sizeof(cl_mem));
    image->bytes = image->pixel_bytes;
    for (int axis = 0; axis < 3; axis++) {
        if (pixels[axis])
            length += snprintf(image->shape + length, SHAPE_MAX - (size_t)length, "%s%" PRIu64,
                               axis ? "x" : "", pixels[axis]);
        pixels[axis] = max_u64(pixels[axis], 1);
        image->bytes *= pixels[axis];
    }
    snprintf(image->shape + length, SHAPE_MAX - (size_t)length, " %s %s",
             constant_name(format.image_channel_order),
             constant_name(format.image_channel_data_type));
    image->layout = type;
    image->order = format.image_channel_order;
    image->channel = format.image_channel_data_type;
    image->pixel.scalar = channel_type(format.image_channel_data_type);
    image->pixel.lanes =
        (unsigned)max_u64(image->pixel_bytes / scalar_size(image->pixel.scalar), 1);
    image->pixel.stride = image->pixel.lanes;
}

/* The memory object that a sub-buffer or an image was created from; or NULL. */
static const struct memory *parent_of(clGetMemObjectInfo_real *query, const struct memory *memory)
{
    void *handle = memory->backing ? memory->backing
                                   : (void *)ask(query, memory->handle, CL_MEM_ASSOCIATED_MEMOBJECT,
                                                 sizeof(cl_mem));

    return handle ? object_state(KIND_MEMORY, handle) : NULL;
}

static void describe_part(clGetMemObjectInfo_real *query, struct memory *buffer)
{
    const struct memory *parent = parent_of(query, buffer);

    if (parent) {
        buffer->root = parent->root;
        buffer->whole = parent->whole;
        object_find(KIND_MEMORY, buffer->handle)->parent = (struct object *)parent->whole->object;
        buffer->root_offset = ask(query, buffer->handle, CL_MEM_OFFSET, sizeof(size_t));
        if (parent->host_storage.data)
            buffer->host_storage = (struct span){
                (const char *)parent->host_storage.data + buffer->root_offset, buffer->bytes};
        if (!(buffer->flags & HOST_ACCESS_FLAGS))
            buffer->flags |= parent->flags & HOST_ACCESS_FLAGS;
    }
}

/* A buffer that is given SVM for its host memory uses that as its storage. */
static void find_viewed(clGetMemObjectInfo_real *query, struct memory *memory)
{
    const struct memory *parent = memory->kind == MEMORY_IMAGE ? parent_of(query, memory) : NULL;
    const char *host = memory->flags & CL_MEM_USE_HOST_PTR
                           ? (const char *)ask(query, memory->handle, CL_MEM_HOST_PTR, sizeof host)
                           : NULL;
    struct range range;

    memory->host_storage =
        parent ? parent->host_storage : (struct span){host, host ? memory->bytes : 0};
    memory->in_host_memory = memory->flags & CL_MEM_USE_HOST_PTR;
    if (parent)
        memory_make_view(memory, parent, 0);
    else if (host && memory->kind == MEMORY_BUFFER &&
             ranges_find(&shared_allocations, host, &range) && range.memory->kind == MEMORY_SHARED)
        memory_make_view(memory, range.memory, (uint64_t)(host - range.start));
}

static void note_first_contents(const struct call *call, struct memory *memory)
{
    if (memory->is_view || memory->backing || strstr(call->function->name, "From"))
        memory_assume_written(memory);
    else if (memory->flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR))
        memory_set_write_state(memory, 0, memory->bytes, WRITTEN);
}

/*
 * Hashes the host's bytes that a buffer starts with. Where it goes on using them, the first
 * launch's digest then shows whether the program has changed them meanwhile.
 */
static void record_host_fingerprint(const struct call *call, const struct memory *memory)
{
    struct fingerprint_event event = {.program = OBJECT_NONE};
    struct span bytes = memory->host_storage;

    if (!bytes.data && call->function == &functions[FN_clCreateBuffer])
        bytes = (struct span){ARGS(call, clCreateBuffer)->host_ptr, memory->bytes};
    else if (!bytes.data && call->function == &functions[FN_clCreateBufferWithProperties])
        bytes = (struct span){ARGS(call, clCreateBufferWithProperties)->host_ptr, memory->bytes};
    if (memory->kind == MEMORY_BUFFER && memory->whole == memory && !memory->is_view &&
        bytes.data && host_memory_hash(bytes, &event.hash) == HOST_READ_DONE)
        record_event(&fingerprint_schema, clock_now(), &event);
}

/* Queries the runtime instead of reading the arguments, so as to serve all creating functions. */
void on_create_memory(struct call *call)
{
    clGetMemObjectInfo_real *query = REAL(call->route, clGetMemObjectInfo);

    if (call->function == &functions[FN_clCreateSubBuffer])
        gather_exclude(object_live_state(KIND_MEMORY, ARGS(call, clCreateSubBuffer)->buffer));
    call_forward(call);
    if (!call->result && call->recorded)
        memory_record_failed_allocation(call->caller);

    struct memory *memory = memory_start(call->created, (void *)call->result, MEMORY_BUFFER);

    if (!memory)
        return;

    cl_mem_object_type type = (cl_uint)ask(query, memory->handle, CL_MEM_TYPE, sizeof type);

    memory->bytes = ask(query, memory->handle, CL_MEM_SIZE, sizeof(size_t));
    memory->flags = ask(query, memory->handle, CL_MEM_FLAGS, sizeof(cl_mem_flags));
    if (type == CL_MEM_OBJECT_PIPE) {
        memory->kind = MEMORY_PIPE;
    } else if (type != CL_MEM_OBJECT_BUFFER) {
        memory->kind = MEMORY_IMAGE;
        describe_image(call->route, memory, type);
    } else if (call->function == &functions[FN_clCreateSubBuffer]) {
        describe_part(query, memory);
    }
    if (memory->whole == memory)
        find_viewed(query, memory);
    if (session_inspects && memory->whole == memory)
        note_first_contents(call, memory);
    if (call->recorded)
        memory_record_allocation(memory, site_of(call->caller));
    if (call->recorded && session_settings.hash)
        record_host_fingerprint(call, memory);
}

void on_release_memory(struct call *call)
{
    struct object *object = call_subject(call);
    const struct memory *memory = object ? object->state : NULL;
    struct release_event event = {0};

    if (memory && call->recorded)
        event = memory_release_event(memory, site_of(call->caller));
    /* The program may free the buffer's host memory right after this call. */
    if (session_has_read_back && memory && memory->host_storage.data &&
        object_add_references(object, 0) == 1)
        pending_reads_await(memory->host_storage);
    if (call_release(call, object) && call->recorded)
        memory_record_release(&event);
}
