// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/staging.h"

#include "inproc/tracer/values/snapshot.h"

#include <stdlib.h>

#define VALUE_ALIGNMENT 16 /* the largest pixel */
#define HOST_STAGING_BUDGET (16u << 20)

static const cl_uint *waits_of(const struct shadow_cursor *cursor)
{
    return cursor->count ? cursor->waits : NULL;
}

static cl_int copy_image(const struct shadow_cursor *cursor, const struct readback *from, cl_mem to,
                         size_t offset, cl_uint *point)
{
    const struct shadow *shadow = cursor->shadow;

    if (!shadow->copy_image)
        return CL_INVALID_OPERATION;
    if (shadow->revised)
        return ((clCommandCopyImageToBufferKHR_revised_real *)shadow->copy_image)(
            shadow->handle, cursor->queue, NULL, from->memory->handle, to, from->origin,
            from->region, offset, cursor->count, waits_of(cursor), point, NULL);
    return ((clCommandCopyImageToBufferKHR_real *)shadow->copy_image)(
        shadow->handle, cursor->queue, from->memory->handle, to, from->origin, from->region, offset,
        cursor->count, waits_of(cursor), point, NULL);
}

static cl_int copy_buffer(const struct shadow_cursor *cursor, const struct readback *from,
                          cl_mem to, size_t offset, cl_uint *point)
{
    const struct shadow *shadow = cursor->shadow;
    cl_mem source = from->memory->backing ? from->memory->backing : from->memory->handle;

    if (shadow->revised)
        return ((clCommandCopyBufferKHR_revised_real *)shadow->copy_buffer)(
            shadow->handle, cursor->queue, NULL, source, to, from->offset, offset, from->bytes,
            cursor->count, waits_of(cursor), point, NULL);
    return ((clCommandCopyBufferKHR_real *)shadow->copy_buffer)(
        shadow->handle, cursor->queue, source, to, from->offset, offset, from->bytes, cursor->count,
        waits_of(cursor), point, NULL);
}

static cl_int copy_svm(const struct shadow_cursor *cursor, const struct readback *from, void *to,
                       cl_uint *point)
{
    const struct shadow *shadow = cursor->shadow;
    const char *source = (const char *)from->memory->handle + from->offset;

    /* clCommandSVMMemcpyKHR is not specified for memory from vendors' allocators. */
    if (!shadow->copy_svm || from->memory->reader != shadow->route->real[FN_clEnqueueSVMMemcpy])
        return CL_INVALID_OPERATION;
    if (shadow->revised)
        return ((clCommandSVMMemcpyKHR_revised_real *)shadow->copy_svm)(
            shadow->handle, cursor->queue, NULL, to, source, from->bytes, cursor->count,
            waits_of(cursor), point, NULL);
    return ((clCommandSVMMemcpyKHR_real *)shadow->copy_svm)(shadow->handle, cursor->queue, to,
                                                            source, from->bytes, cursor->count,
                                                            waits_of(cursor), point, NULL);
}

/* `staging` is host memory if the source is SVM, and otherwise a cl_mem. */
static bool record_copy(struct shadow_cursor *cursor, const struct readback *from, void *staging,
                        size_t offset)
{
    const struct memory *memory = from->memory;
    cl_uint point = 0;

    /* A runtime refuses to copy nothing, and some crash when they refuse. */
    if (from->bytes == 0)
        return true;
    if (!shadow_note_source(cursor->shadow, memory))
        return false;

    cl_int status = memory->kind == MEMORY_SHARED
                        ? copy_svm(cursor, from, (char *)staging + offset, &point)
                    : memory->kind == MEMORY_IMAGE && !memory->backing
                        ? copy_image(cursor, from, staging, offset, &point)
                        : copy_buffer(cursor, from, staging, offset, &point);

    if (status == CL_SUCCESS)
        cursor_advance(cursor, point);
    return status == CL_SUCCESS;
}

static cl_mem stage_whole(struct shadow_cursor *cursor, const struct memory *memory)
{
    cl_mem staging =
        memory->kind == MEMORY_SHARED ? NULL : shadow_add_staging(cursor->shadow, memory->bytes);
    struct readback all = {
        .memory = memory,
        .region = {memory->pixels[0], memory->pixels[1], memory->pixels[2]},
        .bytes = memory->bytes,
    };

    return staging && record_copy(cursor, &all, staging, 0) ? staging : NULL;
}

/*
 * The memory is never freed, since a runtime does not say when it is done with a command buffer.
 * The list keeps a leak checker in the program from reporting it.
 */
static void *allocate_host_staging(uint64_t bytes)
{
    static struct host_staging {
        struct host_staging *next;
        _Alignas(VALUE_ALIGNMENT) char bytes[];
    } * all;
    static uint64_t taken;

    session_lock();

    struct host_staging *staging =
        taken + bytes <= HOST_STAGING_BUDGET ? malloc(sizeof *staging + bytes) : NULL;

    if (staging) {
        staging->next = all;
        all = staging;
        taken += bytes;
    }
    session_unlock();
    return staging ? staging->bytes : NULL;
}

static void list_value(struct staged_values *values, const struct readback *readback,
                       enum moment when)
{
    bool is_svm = readback->memory->kind == MEMORY_SHARED;
    uint64_t *used = is_svm ? &values->host_bytes : &values->buffer_bytes;

    values->list[values->count++] = (struct staged_value){
        .argument = readback->argument,
        .when = when,
        .result = SNAPSHOT_FAILED,
        .total = readback->total,
        .bytes = readback->bytes,
        .offset = *used,
        .is_svm = is_svm,
    };
    *used += (readback->bytes + VALUE_ALIGNMENT - 1) / VALUE_ALIGNMENT * VALUE_ALIGNMENT;
}

struct staged_values *staging_list_values(const struct kernel *kernel)
{
    struct staged_values *values =
        calloc(1, sizeof *values + 2 * kernel->signature->count * sizeof values->list[0]);

    for (enum moment when = MOMENT_BEFORE; values && when <= MOMENT_AFTER; when++) {
        struct snapshot *wanted = snapshot_of_launch(kernel, 0, when);

        for (size_t i = 0; wanted && i < wanted->count; i++)
            list_value(values, &wanted->readbacks[i], when);
        free(wanted);
    }
    if (values && values->count)
        return values;
    free(values);
    return NULL;
}

static void stage_value(struct shadow_cursor *cursor, struct staged_values *values,
                        const struct readback *readback, enum moment when)
{
    for (struct staged_value *value = values->list; value < values->list + values->count; value++) {
        void *staging = value->is_svm ? values->host : values->buffer;

        if (value->argument == readback->argument && value->when == when &&
            value->bytes == readback->bytes && staging &&
            record_copy(cursor, readback, staging, value->offset))
            value->result = SNAPSHOT_TAKEN;
    }
}

void staging_record(struct shadow_cursor *cursor, enum moment when, const struct kernel *kernel,
                    struct staged_values *values, struct footprint *footprint)
{
    struct snapshot *wanted = values ? snapshot_of_launch(kernel, 0, when) : NULL;

    if (values && when == MOMENT_BEFORE && values->buffer_bytes)
        values->buffer = shadow_add_staging(cursor->shadow, values->buffer_bytes);
    if (values && when == MOMENT_BEFORE && values->host_bytes && cursor->shadow->copy_svm)
        values->host = allocate_host_staging(values->host_bytes);
    for (size_t i = 0; wanted && i < wanted->count; i++)
        stage_value(cursor, values, &wanted->readbacks[i], when);
    free(wanted);
    for (size_t i = 0; footprint && i < footprint->count; i++)
        footprint->regions[i].staging[when == MOMENT_AFTER] =
            stage_whole(cursor, &footprint->regions[i].memory);
}
