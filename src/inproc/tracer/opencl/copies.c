// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/copies.h"

#include "inproc/tracer/objects/host_memory.h"
#include "inproc/tracer/opencl/command.h"

struct copy {
    const struct command *command;
    const struct route *route;
    cl_command_queue queue;
    const struct readback *readback;
    struct wait_list after;
};

static cl_int read_directly(const struct copy *copy, cl_event *done)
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

static cl_int copy_to_stage(const struct copy *copy, cl_mem stage, cl_event *done)
{
    const struct readback *readback = copy->readback;
    void *handle = readback->memory->handle;

    /* PoCL 3.1 crashes when such an image is copied as one. */
    if (readback->memory->backing)
        handle = readback->memory->backing;
    else if (readback->memory->kind == MEMORY_IMAGE)
        return REAL(copy->route, clEnqueueCopyImageToBuffer)(
            copy->queue, handle, stage, readback->origin, readback->region, 0, copy->after.count,
            copy->after.events, done);
    return REAL(copy->route, clEnqueueCopyBuffer)(copy->queue, handle, stage, readback->offset, 0,
                                                  readback->bytes, copy->after.count,
                                                  copy->after.events, done);
}

/* For memory that the host may not read. Its flags stay as the program gave them. */
static cl_int read_through_stage(const struct copy *copy, cl_event *done)
{
    const struct route *route = copy->route;
    cl_context context = NULL;
    cl_event staged;
    cl_int status;

    (void)REAL(route, clGetCommandQueueInfo)(copy->queue, CL_QUEUE_CONTEXT, sizeof(cl_context),
                                             &context, NULL);

    cl_mem stage = REAL(route, clCreateBuffer)(context, 0, copy->readback->bytes, NULL, &status);

    if (!stage)
        return status;
    status = copy_to_stage(copy, stage, &staged);
    if (status == CL_SUCCESS) {
        status =
            REAL(route, clEnqueueReadBuffer)(copy->queue, stage, CL_FALSE, 0, copy->readback->bytes,
                                             copy->readback->data, 1, &staged, done);
        command_release_event(copy->command, staged);
    }
    REAL(route, clReleaseMemObject)(stage);
    return status;
}

/* Memory with an address is read by the API that allocated it; both have the same parameters. */
static cl_int read_by_address(const struct copy *copy, cl_event *done)
{
    const struct readback *readback = copy->readback;
    clEnqueueSVMMemcpy_real *read = (clEnqueueSVMMemcpy_real *)readback->memory->reader;

    if (!read)
        return CL_INVALID_OPERATION;
    return read(copy->queue, CL_FALSE, readback->data,
                (char *)readback->memory->handle + readback->offset, readback->bytes,
                copy->after.count, copy->after.events, done);
}

static cl_int enqueue_copy(const struct copy *copy, cl_event *done)
{
    const struct memory *memory = copy->readback->memory;

    if (memory->kind == MEMORY_SHARED)
        return read_by_address(copy, done);
    if (memory->backing || memory->flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY))
        return read_through_stage(copy, done);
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

cl_event copies_enqueue_one(const struct command *command, cl_command_queue queue,
                            const struct readback *readback, struct wait_list after)
{
    struct copy copy = {command, command->call->route, queue, readback, after};
    cl_event done = NULL;

    return enqueue_copy(&copy, &done) == CL_SUCCESS ? done : NULL;
}

cl_event copies_enqueue(const struct command *command, cl_command_queue queue,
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
