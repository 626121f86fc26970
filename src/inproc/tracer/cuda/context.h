// SPDX-License-Identifier: MIT
/* The contexts and streams in which flyrec has queued work. Neither struct is ever freed. */
#pragma once

#include "inproc/tracer/cuda/api.h"
#include "inproc/tracer/cuda/stream_lock.h"
#include "inproc/tracer/cuda/timing.h"
#include "inproc/tracer/device_clock.h"
#include "inproc/tracer/identity.h"

#include <pthread.h>

#define KNOWN_POINTER_BITS 5
#define BOUNCE_BYTES (2u << 20)

struct cuda_watch;

/* A stream's lock keeps flyrec's events and copies adjacent to the command that they belong to. */
struct cuda_stream {
    struct cuda_stream *next;
    struct context *context;
    struct stream_lock lock;
    CUstream handle;
    pthread_t thread; /* the owner of a per-thread default stream */
    int64_t number;
    uint16_t flags; /* enum command_flags */
    bool retired;   /* destroyed; reused for a new stream once its watches have ended */
    bool captures;  /* it was being captured when last asked */
    /* For inproc/tracer/cuda/watch.c: */
    struct cuda_watch *first, *last;
    struct cuda_watch *spare[2]; /* by `has_clock` */
    /*
     * The stream has got nothing since the timed end of a recorded command. With `open_launches`,
     * it has got nothing but those since a timed start, and was not idle.
     */
    bool ends_with_event;
    unsigned shared_starts, unasked;
    uint64_t last_end_ns;  /* of the watch that ended last, on the anchor's clock; or 0 */
    uint64_t begun, ended; /* counts of watches */
    uint64_t overdue;      /* while `ended` is lower, it may be waiting for the host */
    unsigned entries;      /* flyrec's own entries in the driver's queue */
    uint64_t work_ns;      /* for inproc/tracer/cuda/timing.c */
    /* For inproc/tracer/cuda/overlap.c: */
    const void *last_kernel;   /* the signature of the last command, as a key only; or NULL */
    unsigned open_launches;    /* so many have been queued since flyrec's last event */
    CUdeviceptr points_buffer; /* for inproc/tracer/cuda/points.c, or 0 */
    /* For inproc/tracer/cuda/launch_event.c: where recent arguments pointed. */
    struct known_pointer {
        const void *pointer;
        uint64_t changes; /* of `shared_allocations` at that time */
        struct object_argument object;
    } known[1 << KNOWN_POINTER_BITS];
};

struct context {
    struct context *next;
    CUcontext handle;
    struct cuda_stream *streams;
    pthread_mutex_t lock; /* for the clock, staging and account; taken after a stream's */
    bool alive;
    bool sleeps; /* its waits block, and do not spin */
    int closers; /* calls in progress that may destroy it; no events are queried meanwhile */
    bool has_faulted, has_unwatched_launches;
    const struct device_choice *choice; /* or NULL */
    int64_t device;
    CUdevice ordinal;
    uint64_t megahertz;                /* for inproc/tracer/cuda/probing.c, or 0 */
    CUdeviceptr device_buffer_address; /* for inproc/tracer/cuda/points.c, or 0 */
    struct cuda_stream
        *last_blocking; /* of the streams that have an implicit order, the last used */
    uint64_t swept;     /* when its watches were last looked at */
    /* The driver gives only the time between two events, so times count from this one. */
    CUevent anchor;
    uint64_t anchor_ns;
    struct device_clock clock;
    /* The staging buffer, which is pinned memory for copies: see copies.h. */
    char *staging;
    uint64_t staging_bytes, staging_used, staging_users;
    CUdeviceptr bounce; /* BOUNCE_BYTES on the device, or 0 */
    uint64_t bounce_used;
    uint64_t crowded_until; /* for inproc/tracer/cuda/queue_budget.c */
    struct copy_time_account account;
};

/* Both lists only grow, at the front. The acquires pair with the releases in context.c. */
#define contexts_for_each(context) \
    for (struct context *context = contexts_first(); context; (context) = (context)->next)
#define streams_for_each(stream, context)                                                     \
    for (struct cuda_stream *stream = __atomic_load_n(&(context)->streams, __ATOMIC_ACQUIRE); \
         stream; (stream) = (stream)->next)

struct context *contexts_first(void);

/* Whether --device selects the context's device. */
static inline bool context_is_wanted(const struct context *context)
{
    return !context->choice || context->choice->is_wanted;
}

/* Both return NULL if there is no such context, or if flyrec has queued nothing in it. */
struct context *context_find(CUcontext handle);
struct context *context_current(void);

/* Call these around a call that may destroy the context. */
void context_begin_closing(struct context *context);
void context_end_closing(struct context *context);

/* Call once the driver has destroyed the context, after watches_forget(). */
void context_forget(struct context *context);

/* The stream that the call means by `handle`; NULL if there is none, or it has been destroyed. */
struct cuda_stream *stream_of(const struct call *call, CUstream handle);

/* Call before the program destroys the stream. */
void stream_retire(CUstream handle);

/* The captures that have been begun and not ended, in all contexts. */
void captures_count(int change);
bool captures_are_open(void);

/* For the fields that are read without a lock, where an old value only costs time or detail. */
#define PEEK(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define POKE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)
