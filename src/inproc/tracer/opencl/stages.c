// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/stages.h"

#include "inproc/tracer/values/snapshot.h"

#include <stdlib.h>

#define VALUE_ALIGNMENT 16 /* the largest pixel */
#define HOST_STAGES_BYTES (16u << 20)

static const cl_uint *waits_of(const struct chain *chain)
{
    return chain->count ? chain->waits : NULL;
}

static cl_int copy_image(const struct chain *chain, const struct readback *from, cl_mem to,
                         size_t offset, cl_uint *point)
{
    const struct shadow *shadow = chain->shadow;

    if (!shadow->copy_image)
        return CL_INVALID_OPERATION;
    if (shadow->revised)
        return ((clCommandCopyImageToBufferKHR_revised_real *)shadow->copy_image)(
            shadow->handle, chain->queue, NULL, from->memory->handle, to, from->origin,
            from->region, offset, chain->count, waits_of(chain), point, NULL);
    return ((clCommandCopyImageToBufferKHR_real *)shadow->copy_image)(
        shadow->handle, chain->queue, from->memory->handle, to, from->origin, from->region, offset,
        chain->count, waits_of(chain), point, NULL);
}

static cl_int copy_buffer(const struct chain *chain, const struct readback *from, cl_mem to,
                          size_t offset, cl_uint *point)
{
    const struct shadow *shadow = chain->shadow;
    cl_mem source = from->memory->backing ? from->memory->backing : from->memory->handle;

    if (shadow->revised)
        return ((clCommandCopyBufferKHR_revised_real *)shadow->copy_buffer)(
            shadow->handle, chain->queue, NULL, source, to, from->offset, offset, from->bytes,
            chain->count, waits_of(chain), point, NULL);
    return ((clCommandCopyBufferKHR_real *)shadow->copy_buffer)(
        shadow->handle, chain->queue, source, to, from->offset, offset, from->bytes, chain->count,
        waits_of(chain), point, NULL);
}

static cl_int copy_svm(const struct chain *chain, const struct readback *from, void *to,
                       cl_uint *point)
{
    const struct shadow *shadow = chain->shadow;
    const char *source = (const char *)from->memory->handle + from->offset;

    /* The command is not specified for the memory of vendors' allocators. */
    if (!shadow->copy_svm || from->memory->reader != shadow->route->real[FN_clEnqueueSVMMemcpy])
        return CL_INVALID_OPERATION;
    if (shadow->revised)
        return ((clCommandSVMMemcpyKHR_revised_real *)shadow->copy_svm)(
            shadow->handle, chain->queue, NULL, to, source, from->bytes, chain->count,
            waits_of(chain), point, NULL);
    return ((clCommandSVMMemcpyKHR_real *)shadow->copy_svm)(shadow->handle, chain->queue, to,
                                                            source, from->bytes, chain->count,
                                                            waits_of(chain), point, NULL);
}

/* `stage` is the host's memory if the source is SVM, and otherwise a buffer. */
static bool record_copy(struct chain *chain, const struct readback *from, void *stage,
                        size_t offset)
{
    const struct memory *memory = from->memory;
    cl_uint point = 0;

    /* A runtime refuses to copy nothing, and some crash when they refuse. */
    if (from->bytes == 0)
        return true;
    if (!shadow_borrow(chain->shadow, memory))
        return false;

    cl_int status = memory->kind == MEMORY_SHARED
                        ? copy_svm(chain, from, (char *)stage + offset, &point)
                    : memory->kind == MEMORY_IMAGE && !memory->backing
                        ? copy_image(chain, from, stage, offset, &point)
                        : copy_buffer(chain, from, stage, offset, &point);

    if (status == CL_SUCCESS)
        chain_go_on_from(chain, point);
    return status == CL_SUCCESS;
}

static cl_mem stage_whole(struct chain *chain, const struct memory *memory)
{
    cl_mem stage =
        memory->kind == MEMORY_SHARED ? NULL : shadow_add_stage(chain->shadow, memory->bytes);
    struct readback all = {
        .memory = memory,
        .region = {memory->pixels[0], memory->pixels[1], memory->pixels[2]},
        .bytes = memory->bytes,
    };

    return stage && record_copy(chain, &all, stage, 0) ? stage : NULL;
}

/*
 * It is never freed, since a runtime does not say when it is done with a command buffer. The list
 * keeps a leak checker in the program from reporting it.
 */
static void *take_host_stage(uint64_t bytes)
{
    static struct host_stage {
        struct host_stage *next;
        _Alignas(VALUE_ALIGNMENT) char bytes[];
    } * all;
    static uint64_t taken;

    session_lock();

    struct host_stage *stage =
        taken + bytes <= HOST_STAGES_BYTES ? malloc(sizeof *stage + bytes) : NULL;

    if (stage) {
        stage->next = all;
        all = stage;
        taken += bytes;
    }
    session_unlock();
    return stage ? stage->bytes : NULL;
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

struct staged_values *stages_list_values(const struct kernel *kernel)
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

static void stage_value(struct chain *chain, struct staged_values *values,
                        const struct readback *readback, enum moment when)
{
    for (struct staged_value *value = values->list; value < values->list + values->count; value++) {
        void *stage = value->is_svm ? values->host : values->buffer;

        if (value->argument == readback->argument && value->when == when &&
            value->bytes == readback->bytes && stage &&
            record_copy(chain, readback, stage, value->offset))
            value->result = SNAPSHOT_TAKEN;
    }
}

void stages_record(struct chain *chain, enum moment when, const struct kernel *kernel,
                   struct staged_values *values, struct footprint *footprint)
{
    struct snapshot *wanted = values ? snapshot_of_launch(kernel, 0, when) : NULL;

    if (values && when == MOMENT_BEFORE && values->buffer_bytes)
        values->buffer = shadow_add_stage(chain->shadow, values->buffer_bytes);
    if (values && when == MOMENT_BEFORE && values->host_bytes && chain->shadow->copy_svm)
        values->host = take_host_stage(values->host_bytes);
    for (size_t i = 0; wanted && i < wanted->count; i++)
        stage_value(chain, values, &wanted->readbacks[i], when);
    free(wanted);
    for (size_t i = 0; footprint && i < footprint->count; i++)
        footprint->regions[i].staging[when == MOMENT_AFTER] =
            stage_whole(chain, &footprint->regions[i].memory);
}
