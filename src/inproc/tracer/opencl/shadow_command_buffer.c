// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/shadow_command_buffer.h"

#include "inproc/tracer/objects/host_memory.h"
#include "inproc/tracer/opencl/queue.h"
#include "inproc/tracer/opencl/revisions.h"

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
    enum function_index revision = function_revision(route, platform, "clCommandCopyBufferKHR");

    if (revision == FUNCTION_COUNT || !look_up)
        return false;
    shadow->revised = revision == FN_clCommandCopyBufferKHR_revised;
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
    cl_mem *staging = calloc(from->staging_count + 1, sizeof(cl_mem));
    struct shadow_source *sources = calloc(from->source_count + 1, sizeof *sources);
    cl_int status;
    cl_command_buffer_khr handle =
        shadow && staging && sources
            ? remap(from->handle, args->automatic, args->num_queues, args->queues, count,
                    count ? handles : NULL, count ? remapped : NULL, &status)
            : NULL;

    if (!handle) {
        free(shadow);
        free(staging);
        free(sources);
        return NULL;
    }
    /* Sync points need not keep their numbers in a remap, so the copy starts with an empty map. */
    *shadow = *from;
    shadow->handle = handle;
    shadow->references = 1;
    shadow->points = NULL;
    shadow->point_count = 0;
    shadow->staging = staging;
    shadow->sources = sources;
    for (size_t i = 0; i < from->source_count; i++)
        sources[i] = from->sources[i];
    for (size_t i = 0; i < from->staging_count; i++) {
        staging[i] = from->staging[i];
        REAL(from->route, clRetainMemObject)(staging[i]);
    }
    __atomic_add_fetch(&staged_bytes, shadow->staging_bytes, __ATOMIC_RELAXED);
    return shadow;
}

struct shadow *shadow_hold(struct shadow *shadow)
{
    /* Relaxed: the command buffer holds a reference meanwhile. */
    if (shadow)
        __atomic_add_fetch(&shadow->references, 1, __ATOMIC_RELAXED);
    return shadow;
}

void shadow_release(struct shadow *shadow)
{
    /* Pairs with the same decrement in other threads: the last holder sees all their writes. */
    if (!shadow || __atomic_sub_fetch(&shadow->references, 1, __ATOMIC_ACQ_REL) != 0)
        return;
    shadow->release(shadow->handle);
    for (size_t i = 0; i < shadow->staging_count; i++)
        REAL(shadow->route, clReleaseMemObject)(shadow->staging[i]);
    __atomic_sub_fetch(&staged_bytes, shadow->staging_bytes, __ATOMIC_RELAXED);
    free(shadow->staging);
    free(shadow->sources);
    free(shadow->points);
    free(shadow);
}

cl_mem shadow_add_staging(struct shadow *shadow, uint64_t bytes)
{
    cl_mem *staging = realloc(shadow->staging, (shadow->staging_count + 1) * sizeof(cl_mem));
    cl_mem buffer = NULL;

    if (!staging)
        return NULL;
    shadow->staging = staging;
    if (__atomic_add_fetch(&staged_bytes, bytes, __ATOMIC_RELAXED) <= DEVICE_STAGING_BUDGET)
        buffer = REAL(shadow->route, clCreateBuffer)(shadow->context, 0, bytes, NULL, NULL);
    if (!buffer) {
        __atomic_sub_fetch(&staged_bytes, bytes, __ATOMIC_RELAXED);
        return NULL;
    }
    shadow->staging_bytes += bytes;
    return staging[shadow->staging_count++] = buffer;
}

bool shadow_note_source(struct shadow *shadow, const struct memory *memory)
{
    if (!memory->host_storage.data)
        return true;
    for (size_t i = 0; i < shadow->source_count; i++)
        if (shadow->sources[i].number == memory->object->number)
            return true;

    struct shadow_source *list =
        realloc(shadow->sources, (shadow->source_count + 1) * sizeof *list);

    if (!list)
        return false;
    shadow->sources = list;
    list[shadow->source_count++] =
        (struct shadow_source){.memory = *memory, .number = memory->object->number};
    return true;
}

bool shadow_can_read(const struct shadow *shadow, bool is_blocked)
{
    for (size_t i = 0; i < shadow->source_count; i++) {
        const struct memory *memory = &shadow->sources[i].memory;

        if (memory->object->number != shadow->sources[i].number ||
            object_is_released(memory->object))
            return false;
        if (memory_is_program_owned(memory) &&
            (is_blocked || !host_memory_is_readable(memory->host_storage)))
            return false;
    }
    return true;
}

/* Searches from the end, since a command usually waits for a recent one. */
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

bool cursor_start(struct shadow_cursor *cursor, struct shadow *shadow, const struct call *call)
{
    struct recording_tail tail = recording_tail_of(call->function, call->args);

    *cursor = (struct shadow_cursor){
        .shadow = shadow,
        .queue = call_queue(call),
        .count = *tail.count,
        .waits = calloc((size_t)*tail.count + 1, sizeof *cursor->waits),
    };
    for (size_t i = 0; cursor->waits && i < cursor->count; i++)
        if (!*tail.waits || !translate(shadow, (*tail.waits)[i], &cursor->waits[i]))
            return false;
    return cursor->waits != NULL;
}

void cursor_advance(struct shadow_cursor *cursor, cl_uint point)
{
    cursor->waits[0] = point;
    cursor->count = 1;
}

bool cursor_repeat(struct shadow_cursor *cursor, const struct call *call, void **handle)
{
    const struct function *function = call->function;
    const struct parameter_description *last = &function->parameters[function->parameter_count - 1];
    /* Every argument's offset fits in a byte, so this array is large enough. */
    _Alignas(void *) char args[UINT8_MAX + sizeof(void *)];
    struct recording_tail tail = recording_tail_of(function, args);
    cl_uint point = 0;

    memcpy(args, call->args, last->offset + last->size);
    memcpy(args, &cursor->shadow->handle, sizeof(cl_command_buffer_khr));
    *tail.count = cursor->count;
    *tail.waits = cursor->count ? cursor->waits : NULL;
    *tail.point = &point;
    *tail.handle = *tail.handle ? handle : NULL;
    if ((cl_int)function->invoke(call->real, args) != CL_SUCCESS)
        return false;
    cursor_advance(cursor, point);
    return true;
}

bool cursor_end(struct shadow_cursor *cursor, cl_uint point)
{
    struct shadow *shadow = cursor->shadow;
    struct point_pair *points =
        cursor->waits ? realloc(shadow->points, (shadow->point_count + 1) * sizeof *points) : NULL;

    if (points) {
        shadow->points = points;
        points[shadow->point_count++] =
            (struct point_pair){.programs = point, .own = cursor->waits[0]};
    }
    free(cursor->waits);
    return points != NULL;
}
