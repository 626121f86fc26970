// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/copies.h"

#include "inproc/tracer/objects/host_memory.h"
#include "inproc/tracer/opencl/command.h"

struct copy_request {
    const struct opencl_command *command;
    const struct route *route;
    cl_command_queue queue;
    const struct readback *readback;
    struct wait_list after;
};

static cl_int read_directly(const struct copy_request *copy, cl_event *done)
{
    const struct readback *readback = copy->readback;
    void *handle = readback->memory->handle;

    if (readback->memory->kind == MEMORY_IMAGE)
        return REAL(copy->route, clEnqueueReadImage)(
            copy->queue, handle, CL_FALSE, readback->origin, readback->region, 0, 0, readback->data,
            copy->after.count, copy->after.events, done);
    return REAL(copy->route, clEnqueueReadBuffer)(copy->queue, handle, CL_FALSE, readback->offset,
                                                  readback->bytes, readback->data,
                                                  copy->after.count, copy->after.events, done);
}

static cl_int copy_to_staging(const struct copy_request *copy, cl_mem staging, cl_event *done)
{
    const struct readback *readback = copy->readback;
    void *handle = readback->memory->handle;

    /* PoCL 3.1 crashes in an image copy from a 1D image on a buffer, so copy the buffer. */
    if (readback->memory->backing)
        handle = readback->memory->backing;
    else if (readback->memory->kind == MEMORY_IMAGE)
        return REAL(copy->route, clEnqueueCopyImageToBuffer)(
            copy->queue, handle, staging, readback->origin, readback->region, 0, copy->after.count,
            copy->after.events, done);
    return REAL(copy->route, clEnqueueCopyBuffer)(copy->queue, handle, staging, readback->offset, 0,
                                                  readback->bytes, copy->after.count,
                                                  copy->after.events, done);
}

/* For memory whose flags forbid host reads. flyrec never changes the program's flags. */
static cl_int read_through_staging(const struct copy_request *copy, cl_event *done)
{
    const struct route *route = copy->route;
    cl_context context = NULL;
    cl_event staged;
    cl_int status;

    (void)REAL(route, clGetCommandQueueInfo)(copy->queue, CL_QUEUE_CONTEXT, sizeof(cl_context),
                                             &context, NULL);

    cl_mem staging = REAL(route, clCreateBuffer)(context, 0, copy->readback->bytes, NULL, &status);

    if (!staging)
        return status;
    status = copy_to_staging(copy, staging, &staged);
    if (status == CL_SUCCESS) {
        status = REAL(route, clEnqueueReadBuffer)(copy->queue, staging, CL_FALSE, 0,
                                                  copy->readback->bytes, copy->readback->data, 1,
                                                  &staged, done);
        command_release_event(copy->command, staged);
    }
    REAL(route, clReleaseMemObject)(staging);
    return status;
}

/* SVM and USM are read by their own API's memcpy function; all have the same parameters. */
static cl_int read_by_address(const struct copy_request *copy, cl_event *done)
{
    const struct readback *readback = copy->readback;
    clEnqueueSVMMemcpy_real *reader = (clEnqueueSVMMemcpy_real *)readback->memory->reader;

    if (!reader)
        return CL_INVALID_OPERATION;
    return reader(copy->queue, CL_FALSE, readback->data,
                  (char *)readback->memory->handle + readback->offset, readback->bytes,
                  copy->after.count, copy->after.events, done);
}

static cl_int enqueue_copy(const struct copy_request *copy, cl_event *done)
{
    const struct memory *memory = copy->readback->memory;

    if (memory->kind == MEMORY_SHARED)
        return read_by_address(copy, done);
    if (memory->backing || memory->flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY))
        return read_through_staging(copy, done);
    return read_directly(copy, done);
}

bool copies_source_is_there(const struct readback *readback)
{
    const struct memory *memory = readback->memory;
    struct span piece = {(const char *)memory->host_storage.data + readback->offset,
                         readback->bytes};

    return !memory_is_program_owned(memory) ||
           host_memory_is_readable(memory->kind == MEMORY_IMAGE ? memory->host_storage : piece);
}

cl_event copies_enqueue_one(const struct opencl_command *command, cl_command_queue queue,
                            const struct readback *readback, struct wait_list after)
{
    struct copy_request copy = {.command = command,
                                .route = command->call->route,
                                .queue = queue,
                                .readback = readback,
                                .after = after};
    cl_event done = NULL;

    return enqueue_copy(&copy, &done) == CL_SUCCESS ? done : NULL;
}

cl_event copies_enqueue(const struct opencl_command *command, cl_command_queue queue,
                        struct snapshot *snapshot, struct wait_list after)
{
    cl_event last = NULL;

    for (size_t i = 0; i < snapshot->count; i++) {
        struct readback *readback = &snapshot->readbacks[i];

        if (readback->result != SNAPSHOT_TAKEN || !readback_allocate(readback))
            continue;

        cl_event done = copies_enqueue_one(command, queue, readback,
                                           last ? (struct wait_list){1, &last} : after);

        if (!done) {
            readback->result = SNAPSHOT_FAILED;
            continue;
        }
        if (last)
            command_release_event(command, last);
        last = done;
    }
    return last;
}
