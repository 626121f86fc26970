// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/shadow.h"

#include "inproc/tracer/objects/host_memory.h"
#include "inproc/tracer/opencl/forms.h"
#include "inproc/tracer/opencl/queue.h"

#include <stdlib.h>

/* Relaxed: the total guards no data. */
static uint64_t staged_bytes;

struct recording_tail recording_tail_of(const struct function *function, void *args)
{
    const struct parameter_description *tail = &function->parameters[function->parameter_count - 4];
    char *base = args;

    return (struct recording_tail){
        .count = (void *)(base + tail[0].offset),
        .waits = (void *)(base + tail[1].offset),
        .point = (void *)(base + tail[2].offset),
        .handle = (void *)(base + tail[3].offset),
    };
}

static bool find_functions(struct shadow *shadow, cl_command_queue handle)
{
    const struct route *route = shadow->route;
    clGetExtensionFunctionAddressForPlatform_real *look_up =
        REAL(route, clGetExtensionFunctionAddressForPlatform);
    const struct queue *queue = object_state(KIND_QUEUE, handle);
    cl_platform_id platform = queue && queue->device ? queue->device->platform : NULL;
    enum function_index form = form_of(route, platform, "clCommandCopyBufferKHR");

    if (form == FUNCTION_COUNT || !look_up)
        return false;
    shadow->revised = form == FN_clCommandCopyBufferKHR_revised;
    shadow->release = look_up(platform, "clReleaseCommandBufferKHR");
    shadow->copy_buffer = look_up(platform, "clCommandCopyBufferKHR");
    shadow->copy_image = look_up(platform, "clCommandCopyImageToBufferKHR");
    shadow->copy_svm = look_up(platform, "clCommandSVMMemcpyKHR");
    return shadow->release && shadow->copy_buffer &&
           REAL(route, clGetCommandQueueInfo)(handle, CL_QUEUE_CONTEXT, sizeof(cl_context),
                                              &shadow->context, NULL) == CL_SUCCESS;
}

struct shadow *shadow_create(const struct call *call)
{
    const struct clCreateCommandBufferKHR_args *args = call->args;
    clCreateCommandBufferKHR_real *create = call->real;
    struct shadow *shadow = malloc(sizeof *shadow);
    cl_int status;

    if (!shadow)
        return NULL;
    *shadow = (struct shadow){.route = call->route, .references = 1};
    if (find_functions(shadow, args->queues[0]))
        shadow->handle = create(args->num_queues, args->queues, args->properties, &status);
    if (shadow->handle)
        return shadow;
    free(shadow);
    return NULL;
}

struct shadow *shadow_remap(const struct shadow *from, const struct call *call, cl_uint count,
                            void *const *handles, void **remapped)
{
    const struct clRemapCommandBufferKHR_args *args = call->args;
    clRemapCommandBufferKHR_real *remap = call->real;
    struct shadow *shadow = malloc(sizeof *shadow);
    cl_mem *stages = calloc(from->stage_count + 1, sizeof(cl_mem));
    struct borrowed *borrowed = calloc(from->borrowed_count + 1, sizeof *borrowed);
    cl_int status;
    cl_command_buffer_khr handle =
        shadow && stages && borrowed
            ? remap(from->handle, args->automatic, args->num_queues, args->queues, count,
                    count ? handles : NULL, count ? remapped : NULL, &status)
            : NULL;

    if (!handle) {
        free(shadow);
        free(stages);
        free(borrowed);
        return NULL;
    }
    /* Whether sync points keep their numbers is not specified, so none is known in the copy. */
    *shadow = *from;
    shadow->handle = handle;
    shadow->references = 1;
    shadow->points = NULL;
    shadow->point_count = 0;
    shadow->stages = stages;
    shadow->borrowed = borrowed;
    for (size_t i = 0; i < from->borrowed_count; i++)
        borrowed[i] = from->borrowed[i];
    for (size_t i = 0; i < from->stage_count; i++) {
        stages[i] = from->stages[i];
        REAL(from->route, clRetainMemObject)(stages[i]);
    }
    __atomic_add_fetch(&staged_bytes, shadow->stage_bytes, __ATOMIC_RELAXED);
    return shadow;
}

struct shadow *shadow_hold(struct shadow *shadow)
{
    /* Relaxed: the batch has a reference meanwhile. */
    if (shadow)
        __atomic_add_fetch(&shadow->references, 1, __ATOMIC_RELAXED);
    return shadow;
}

void shadow_release(struct shadow *shadow)
{
    /* Pairs with itself in the other holders. */
    if (!shadow || __atomic_sub_fetch(&shadow->references, 1, __ATOMIC_ACQ_REL) != 0)
        return;
    shadow->release(shadow->handle);
    for (size_t i = 0; i < shadow->stage_count; i++)
        REAL(shadow->route, clReleaseMemObject)(shadow->stages[i]);
    __atomic_sub_fetch(&staged_bytes, shadow->stage_bytes, __ATOMIC_RELAXED);
    free(shadow->stages);
    free(shadow->borrowed);
    free(shadow->points);
    free(shadow);
}

cl_mem shadow_add_stage(struct shadow *shadow, uint64_t bytes)
{
    cl_mem *stages = realloc(shadow->stages, (shadow->stage_count + 1) * sizeof(cl_mem));
    cl_mem stage = NULL;

    if (!stages)
        return NULL;
    shadow->stages = stages;
    if (__atomic_add_fetch(&staged_bytes, bytes, __ATOMIC_RELAXED) <= STAGES_BUDGET)
        stage = REAL(shadow->route, clCreateBuffer)(shadow->context, 0, bytes, NULL, NULL);
    if (!stage) {
        __atomic_sub_fetch(&staged_bytes, bytes, __ATOMIC_RELAXED);
        return NULL;
    }
    shadow->stage_bytes += bytes;
    return stages[shadow->stage_count++] = stage;
}

bool shadow_borrow(struct shadow *shadow, const struct memory *memory)
{
    if (!memory->host_storage.data)
        return true;
    for (size_t i = 0; i < shadow->borrowed_count; i++)
        if (shadow->borrowed[i].number == memory->object->number)
            return true;

    struct borrowed *list = realloc(shadow->borrowed, (shadow->borrowed_count + 1) * sizeof *list);

    if (!list)
        return false;
    shadow->borrowed = list;
    list[shadow->borrowed_count++] =
        (struct borrowed){.memory = *memory, .number = memory->object->number};
    return true;
}

bool shadow_can_read(const struct shadow *shadow, bool is_gated)
{
    for (size_t i = 0; i < shadow->borrowed_count; i++) {
        const struct memory *memory = &shadow->borrowed[i].memory;

        if (memory->object->number != shadow->borrowed[i].number ||
            object_is_released(memory->object))
            return false;
        if (memory_is_program_owned(memory) &&
            (is_gated || !host_memory_is_readable(memory->host_storage)))
            return false;
    }
    return true;
}

/* From the end, since a command mostly waits for a recent one. */
static bool translate(const struct shadow *shadow, cl_uint programs, cl_uint *own)
{
    for (size_t i = shadow->point_count; i-- > 0;) {
        if (shadow->points[i].programs == programs) {
            *own = shadow->points[i].own;
            return true;
        }
    }
    return false;
}

bool chain_start(struct chain *chain, struct shadow *shadow, const struct call *call)
{
    struct recording_tail tail = recording_tail_of(call->function, call->args);

    *chain = (struct chain){
        .shadow = shadow,
        .queue = call_queue(call),
        .count = *tail.count,
        .waits = calloc((size_t)*tail.count + 1, sizeof *chain->waits),
    };
    for (size_t i = 0; chain->waits && i < chain->count; i++)
        if (!*tail.waits || !translate(shadow, (*tail.waits)[i], &chain->waits[i]))
            return false;
    return chain->waits != NULL;
}

void chain_go_on_from(struct chain *chain, cl_uint point)
{
    chain->waits[0] = point;
    chain->count = 1;
}

bool chain_repeat(struct chain *chain, const struct call *call, void **handle)
{
    const struct function *function = call->function;
    const struct parameter_description *last = &function->parameters[function->parameter_count - 1];
    /* An offset in the arguments fits a byte. */
    _Alignas(void *) char args[UINT8_MAX + sizeof(void *)];
    struct recording_tail tail = recording_tail_of(function, args);
    cl_uint point = 0;

    memcpy(args, call->args, last->offset + last->size);
    memcpy(args, &chain->shadow->handle, sizeof(cl_command_buffer_khr));
    *tail.count = chain->count;
    *tail.waits = chain->count ? chain->waits : NULL;
    *tail.point = &point;
    *tail.handle = *tail.handle ? handle : NULL;
    if ((cl_int)function->invoke(call->real, args) != CL_SUCCESS)
        return false;
    chain_go_on_from(chain, point);
    return true;
}

bool chain_end(struct chain *chain, cl_uint point)
{
    struct shadow *shadow = chain->shadow;
    struct point_pair *points =
        chain->waits ? realloc(shadow->points, (shadow->point_count + 1) * sizeof *points) : NULL;

    if (points) {
        shadow->points = points;
        points[shadow->point_count++] =
            (struct point_pair){.programs = point, .own = chain->waits[0]};
    }
    free(chain->waits);
    return points != NULL;
}
