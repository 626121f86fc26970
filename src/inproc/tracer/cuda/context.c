// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/context.h"

#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/cuda/watch.h"
#include "inproc/tracer/identity.h"
#include "inproc/tracer/visit.h"

#include <stdio.h>
#include <stdlib.h>

#define SMALL_STAGING_BYTES (2u << 20)
#define LARGE_STAGING_BYTES (64u << 20)
#define FEW_VALUES 1024

static int open_captures;

static struct context *contexts;
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

void captures_count(int change)
{
    /* Relaxed: a sweep that misses it is harmless, thanks to internal_calls_begin(). */
    __atomic_add_fetch(&open_captures, change, __ATOMIC_RELAXED);
}

bool captures_are_open(void)
{
    return PEEK(open_captures) > 0;
}

struct context *contexts_first(void)
{
    /* Pairs with the release in start_context(). */
    return __atomic_load_n(&contexts, __ATOMIC_ACQUIRE);
}

struct context *context_find(CUcontext handle)
{
    contexts_for_each (context)
        /* Pairs with the release in start_context(). */
        if (context->handle == handle && __atomic_load_n(&context->alive, __ATOMIC_ACQUIRE))
            return context;
    return NULL;
}

struct context *context_current(void)
{
    return context_find(current_context());
}

static void record_identity(CUdevice device, int64_t number, struct device_choice *choice)
{
    char name[IDENTITY_TEXT_MAX] = "", capability[64], driver[32], pci[32] = "";
    int major = 0, minor = 0, version = 0;
    CUuuid uuid;

    cu.cuDeviceGetName(name, sizeof name - 1, device);
    cu.cuDeviceGetPCIBusId(pci, sizeof pci - 1, device);
    cu.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    cu.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    cu.cuDriverGetVersion(&version);
    snprintf(capability, sizeof capability, "compute capability %d.%d", major, minor);
    snprintf(driver, sizeof driver, "CUDA %d.%d", version / 1000, version % 1000 / 10);
    /* Lower case, as Linux spells PCI addresses. */
    for (char *digit = pci; *digit; digit++)
        *digit |= *digit >= 'A' ? 0x20 : 0;
    identity_record(
        (struct device_event){
            .device = number,
            .ordinal = (uint32_t)device + 1,
            .name = string_span(name),
            .vendor = string_span("NVIDIA"),
            .version = string_span(capability),
            .driver = string_span(driver),
            .platform = string_span("CUDA"),
            .pci = string_span(*pci ? pci : NULL),
            .uuid = {&uuid, cu.cuDeviceGetUuid(&uuid, device) == CUDA_SUCCESS ? sizeof uuid : 0}},
        choice);
}

/* Needs `adding`. */
static void find_device(struct context *context, CUdevice device)
{
    const void *handle = (const void *)((uintptr_t)device + 1);
    struct object *object = object_find(KIND_DEVICE, handle);
    bool is_new = !object && (object = object_create(KIND_DEVICE, handle));
    struct device_choice *choice = cuda_claim_state(object, sizeof *choice);

    context->device = object_number(KIND_DEVICE, handle);
    if (is_new && choice)
        record_identity(device, context->device, choice);
    context->choice = choice;
}

/*
 * Pinning memory may wait for the whole device, so it is done before the first command. A visit
 * comes too late for that, and reads without a staging buffer.
 */
static void set_up_context(struct context *context)
{
    struct internal_calls calls = internal_calls_begin(context->handle);
    size_t bytes = session_inspects || session_settings.values > FEW_VALUES ? LARGE_STAGING_BYTES
                                                                            : SMALL_STAGING_BYTES;
    CUdevice device = 0;
    unsigned flags = 0;
    void *staging = NULL;

    cu.cuCtxGetFlags(&flags);
    context->sleeps = flags & CU_CTX_SCHED_BLOCKING_SYNC;
    cu.cuCtxGetDevice(&device);
    find_device(context, device);
    context->ordinal = device;
    context->megahertz = 0;
    if (session_reads_back && !visit_has_begun() &&
        cu.cuMemHostAlloc(&staging, bytes, 0) != CUDA_SUCCESS)
        staging = NULL;
    if (!staging || cu.cuMemAlloc(&context->bounce, BOUNCE_BYTES) != CUDA_SUCCESS)
        context->bounce = 0;
    context->staging = staging;
    context->staging_bytes = staging ? bytes : 0;
    internal_calls_end(&calls);
}

/* An idle program does not look for ends, so those of the last visit would be found in this one. */
static void forget_unseen_ends(struct cuda_stream *stream)
{
    if (!stream_lock_take(&stream->lock))
        return;
    for (struct cuda_watch *watch = stream->first; watch; watch = watch->next)
        watch->subject.recorded = false;
    stream_lock_release(&stream->lock);
}

/* A stream may have got commands since flyrec's last event in it. */
static void forget_last_commands(void)
{
    contexts_for_each (context)
        streams_for_each (stream, context) {
            POKE(stream->ends_with_event, false);
            POKE(stream->last_kernel, NULL);
            if (session_is_standby)
                forget_unseen_ends(stream);
        }
}

static __attribute__((constructor)) void listen_for_visits(void)
{
    static struct visit_listener listener = {.prepare = forget_last_commands};

    visit_listen(&listener);
}

/* The driver does not work in a forked child. */
static void forget_parents_contexts(void)
{
    contexts = NULL;
    adding = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* Needs `adding`. */
static struct context *start_context(CUcontext handle)
{
    struct context *context = contexts;

    if (!context)
        pthread_atfork(NULL, NULL, forget_parents_contexts);
    while (context && context->handle != handle)
        context = context->next;
    if (!context && (context = malloc(sizeof *context))) {
        *context =
            (struct context){.next = contexts, .handle = handle, .lock = PTHREAD_MUTEX_INITIALIZER};
        /* Pairs with the acquire in contexts_first(). */
        __atomic_store_n(&contexts, context, __ATOMIC_RELEASE);
    }
    if (context && !context->alive) {
        set_up_context(context);
        /* Pairs with the acquire in context_find(). */
        __atomic_store_n(&context->alive, true, __ATOMIC_RELEASE);
    }
    return context;
}

/* Relaxed: a sweep holds its stream's lock, so it ends during this loop or sees `closers`. */
void context_begin_closing(struct context *context)
{
    __atomic_add_fetch(&context->closers, 1, __ATOMIC_RELAXED);
    streams_for_each (stream, context)
        if (stream_lock_take(&stream->lock))
            stream_lock_release(&stream->lock);
}

void context_end_closing(struct context *context)
{
    __atomic_sub_fetch(&context->closers, 1, __ATOMIC_RELAXED);
}

void context_forget(struct context *context)
{
    pthread_mutex_lock(&adding);
    POKE(context->alive, false);
    POKE(context->has_faulted, false);
    POKE(context->has_unwatched_launches, false);
    context->anchor = NULL;
    context->clock = (struct device_clock){0};
    context->staging_used = context->staging_users = context->bounce_used = 0;
    POKE(context->device_buffer_address, 0);
    streams_for_each (stream, context) {
        POKE(stream->retired, true);
        stream->points_buffer = 0;
    }
    pthread_mutex_unlock(&adding);
}

/* Needs `adding`. */
static struct cuda_stream *start_stream(struct context *context, CUstream handle, uint16_t flags)
{
    struct cuda_stream *stream = context->streams;

    while (stream && !(PEEK(stream->retired) && !PEEK(stream->first)))
        stream = stream->next;
    if (!stream && (stream = malloc(sizeof *stream))) {
        *stream =
            (struct cuda_stream){.next = context->streams, .context = context, .retired = true};
        /* Pairs with the acquire in streams_for_each(). */
        __atomic_store_n(&context->streams, stream, __ATOMIC_RELEASE);
    }
    if (!stream)
        return NULL;

    const struct object *object = flags & COMMAND_CREATED_STREAM
                                      ? object_find(KIND_QUEUE, handle)
                                      : object_create(KIND_QUEUE, stream);

    POKE(stream->handle, handle);
    POKE(stream->thread, pthread_self());
    stream->flags = flags;
    POKE(stream->last_kernel, NULL);
    POKE(stream->open_launches, 0);
    stream->number = object ? object->number : OBJECT_UNKNOWN;
    /* Pairs with the acquire in is_named(). */
    __atomic_store_n(&stream->retired, false, __ATOMIC_RELEASE);
    return stream;
}

static ALWAYS_INLINE bool is_named(const struct cuda_stream *stream, CUstream handle)
{
    /* Pairs with the release in start_stream(). */
    return !__atomic_load_n(&stream->retired, __ATOMIC_ACQUIRE) && PEEK(stream->handle) == handle &&
           (handle != CU_STREAM_PER_THREAD || PEEK(stream->thread) == pthread_self());
}

static struct cuda_stream *find_stream(const struct context *context, CUstream handle)
{
    streams_for_each (stream, context)
        if (is_named(stream, handle))
            return stream;
    return NULL;
}

static __attribute__((noinline)) struct cuda_stream *add_stream(CUcontext of, CUstream handle,
                                                                uint16_t flags)
{
    pthread_mutex_lock(&adding);

    struct context *context = start_context(of);
    struct cuda_stream *stream = context ? find_stream(context, handle) : NULL;

    if (context && !stream)
        stream = start_stream(context, handle, flags);
    pthread_mutex_unlock(&adding);
    return stream;
}

static ALWAYS_INLINE struct cuda_stream *default_stream(CUstream handle)
{
    static __thread struct cuda_stream *recent __attribute__((tls_model("initial-exec")));
    CUcontext current = current_context();

    if (!current)
        return NULL;
    if (!recent || recent->context->handle != current || !is_named(recent, handle)) {
        struct context *context = context_find(current);

        recent = context ? find_stream(context, handle) : NULL;
    }
    if (!recent)
        recent = add_stream(current, handle,
                            handle == CU_STREAM_LEGACY ? COMMAND_LEGACY_STREAM
                                                       : COMMAND_PER_THREAD_STREAM);
    return recent;
}

static __attribute__((noinline)) struct cuda_stream *first_use(CUstream handle)
{
    CUcontext context = NULL;
    unsigned flags = 0;
    CUresult status = cu.cuStreamGetCtx(handle, &context);

    if (status == CUDA_ERROR_NOT_SUPPORTED)
        status = cu.cuCtxGetCurrent(&context);
    if (status != CUDA_SUCCESS || !context)
        return NULL;
    cu.cuStreamGetFlags(handle, &flags);
    cuda_mention(KIND_QUEUE, handle);
    return add_stream(context, handle,
                      COMMAND_CREATED_STREAM |
                          (flags & CU_STREAM_NON_BLOCKING ? COMMAND_NON_BLOCKING_STREAM : 0));
}

INLINE_ACROSS_FILES struct cuda_stream *stream_of(const struct call *call, CUstream handle)
{
    if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD)
        return default_stream(handle             ? handle
                              : call->per_thread ? CU_STREAM_PER_THREAD
                                                 : CU_STREAM_LEGACY);

    struct object *object = object_find(KIND_QUEUE, handle);

    if (object && object_is_released(object))
        return NULL;

    /* Pairs with the release below. */
    struct cuda_stream *stream =
        object ? __atomic_load_n(&object->cuda_state, __ATOMIC_ACQUIRE) : NULL;

    if (stream && is_named(stream, handle))
        return stream;
    stream = first_use(handle);
    if (stream && (object = object_find(KIND_QUEUE, handle)))
        __atomic_store_n(&object->cuda_state, stream, __ATOMIC_RELEASE);
    return stream;
}

void stream_retire(CUstream handle)
{
    struct object *object = object_find(KIND_QUEUE, handle);
    /* Pairs with the release in stream_of(). */
    struct cuda_stream *stream =
        object ? __atomic_exchange_n(&object->cuda_state, NULL, __ATOMIC_ACQUIRE) : NULL;

    if (stream && is_named(stream, handle))
        POKE(stream->retired, true);
}
