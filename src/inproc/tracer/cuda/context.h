// SPDX-License-Identifier: MIT
/* Contexts and their streams, as far as flyrec has queued work in them. Neither is ever freed. */
#pragma once

#include "inproc/tracer/cuda/api.h"
#include "inproc/tracer/cuda/stream_lock.h"
#include "inproc/tracer/cuda/timing.h"
#include "inproc/tracer/device_clock.h"

#include <pthread.h>

#define KNOWN_POINTER_BITS 5
#define DETOUR_BYTES (2u << 20)

struct cuda_watch;

/* Its lock keeps flyrec's events and copies next to their command. */
struct stream {
    struct stream *next;
    struct context *context;
    struct stream_lock lock;
    CUstream handle;
    pthread_t thread; /* whose default stream it is */
    int64_t number;
    uint16_t flags; /* enum command_flags */
    bool retired;   /* once its watches have ended, a new stream may have it and its events */
    bool captures;  /* as last seen */
    /* For inproc/tracer/cuda/watch.c: */
    struct cuda_watch *first, *last, *spare;
    uint64_t begun, ended;     /* watches */
    uint64_t overdue;          /* until so many have ended, it may be waiting for the program */
    unsigned entries;          /* flyrec's, that are in the driver's queue or are about to be */
    uint64_t work_ns;          /* for inproc/tracer/cuda/timing.c */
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
    struct stream *streams;
    pthread_mutex_t lock; /* for the clock, the stage and the ledger; taken after a stream's */
    bool alive;
    bool sleeps; /* in its waits, and does not spin */
    int closers; /* calls under way that may destroy it; its events are left alone meanwhile */
    bool has_faulted, has_unwatched_launches;
    bool is_wanted; /* by --device */
    int64_t device;
    CUdevice ordinal;
    uint64_t megahertz;                /* for inproc/tracer/cuda/probing.c, or 0 */
    CUdeviceptr device_buffer_address; /* for inproc/tracer/cuda/points.c, or 0 */
    uint64_t swept;                    /* when its watches were last looked at */
    /* A device's time is known only as that since another event. */
    CUevent anchor;
    uint64_t anchor_ns;
    struct device_clock clock;
    /* Pinned memory for copies: see inproc/tracer/cuda/copies.h. */
    char *stage;
    uint64_t stage_bytes, stage_used, stage_users;
    CUdeviceptr detour; /* DETOUR_BYTES on the device, or 0 */
    uint64_t detour_used;
    uint64_t crowded_until; /* for inproc/tracer/cuda/room.c */
    struct tracker tracker;
};

/* Both lists only grow, at the front. The acquires pair with the releases in context.c. */
#define contexts_for_each(context) \
    for (struct context *context = contexts_first(); context; (context) = (context)->next)
#define streams_for_each(stream, context)                                                        \
    for (struct stream *stream = __atomic_load_n(&(context)->streams, __ATOMIC_ACQUIRE); stream; \
         (stream) = (stream)->next)

struct context *contexts_first(void);

/* These are NULL if there is none, or if flyrec has queued nothing in it. */
struct context *context_find(CUcontext handle);
struct context *context_current(void);

/* Around a call that may destroy it. */
void context_begin_closing(struct context *context);
void context_end_closing(struct context *context);

/* The driver has destroyed it, with flyrec's events and memory. End its watches first. */
void context_forget(struct context *context);

/* The stream that the call means by `handle`; NULL if there is none, or it has been destroyed. */
struct stream *stream_of(const struct call *call, CUstream handle);

/* The program is about to destroy it. */
void stream_retire(CUstream handle);

/* The captures that have been begun and not ended, in all contexts. */
void captures_count(int change);
bool captures_are_open(void);

/* For the fields that are read without a lock, where an old value only costs time or detail. */
#define PEEK(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define POKE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)
