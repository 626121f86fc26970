// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/copies.h"

#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/cuda/mappings.h"
#include "inproc/tracer/cuda/queue_budget.h"

#include <stdlib.h>

#define LEAST_ENTRIES 2 /* a copy and its event */

static uint64_t staged_size(const struct readback *readback)
{
    return readback->result == SNAPSHOT_TAKEN
               ? (readback->bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE
               : 0;
}

/* A part of the staging buffer, and of the device's bounce buffer for memory on the host. */
struct staging_slice {
    char *staging; /* NULL if there is none */
    CUdeviceptr bounce;
};

/* Both buffers are bump allocators, which start again when their last user has finished. */
static struct staging_slice slice_take(struct context *context, uint64_t bytes,
                                       uint64_t bounce_bytes)
{
    struct staging_slice space = {0};

    pthread_mutex_lock(&context->lock);
    if (context->staging && bytes <= context->staging_bytes - context->staging_used &&
        bounce_bytes <= (context->bounce ? BOUNCE_BYTES - context->bounce_used : 0)) {
        space = (struct staging_slice){.staging = context->staging + context->staging_used,
                                       .bounce = context->bounce + context->bounce_used};
        context->staging_used += bytes;
        context->bounce_used += bounce_bytes;
        context->staging_users++;
    }
    pthread_mutex_unlock(&context->lock);
    return space;
}

static void slice_return(struct context *context)
{
    pthread_mutex_lock(&context->lock);
    if (--context->staging_users == 0)
        context->staging_used = context->bounce_used = 0;
    pthread_mutex_unlock(&context->lock);
}

void copies_finish(struct context *context, struct snapshot *snapshot, const char *staged,
                   bool copied)
{
    const char *at = staged;

    for (size_t i = 0; copied && i < snapshot->count; at += staged_size(&snapshot->readbacks[i++]))
        if (staged_size(&snapshot->readbacks[i]))
            memcpy(snapshot->readbacks[i].data, at, snapshot->readbacks[i].bytes);
    if (staged)
        slice_return(context);
    snapshot_finish(snapshot, copied);
}

static CUdeviceptr address_of(const struct memory *memory, uint64_t offset)
{
    return (uintptr_t)memory->handle + offset;
}

/* A host-to-host copy blocks even in a stream, so such memory goes through the bounce buffer. */
static bool may_be_on_host(const struct memory *memory)
{
    return memory->whole->in_host_memory && memory->kind != MEMORY_MANAGED;
}

static bool is_safe_to_read(const struct context *context, const struct memory *memory,
                            uint64_t offset, uint64_t bytes)
{
    const struct memory *whole = memory->whole;

    return !whole->is_unsafe_to_read &&
           (!whole->is_mapping ||
            mappings_are_accessible(context, address_of(memory, offset), bytes));
}

/*
 * Whether the memory could vanish before a read that is stuck in the stream: flyrec can defer a
 * free, but not munmap, cuMemSetAccess or an unload.
 */
static bool may_go_before_read(struct cuda_stream *stream, const struct memory *memory)
{
    const struct memory *whole = memory->whole;

    if (stream_may_wait(stream) || !(whole->is_registered || whole->is_mapping || whole->variable))
        return false;
    watches_sweep(stream);
    return !stream_may_wait(stream);
}

/* Reads synchronously. The stream must have been drained. */
static bool read_now(const struct cuda_stream *stream, const struct memory *memory, uint64_t offset,
                     struct readback *to)
{
    if (PEEK(stream->context->has_faulted))
        return false;
    if (memory->kind == MEMORY_PINNED) {
        memcpy(to->data, (const char *)memory->handle + offset, to->bytes);
        return true;
    }
    return cu.cuMemcpyDtoHAsync(to->data, address_of(memory, offset), to->bytes, stream->handle) ==
               CUDA_SUCCESS &&
           cu.cuStreamSynchronize(stream->handle) == CUDA_SUCCESS;
}

/* Reads all the values synchronously. The CUDA stream must have finished its work. */
static void take_now(struct cuda_stream *stream, struct snapshot *snapshot)
{
    for (struct readback *readback = snapshot->readbacks;
         readback < snapshot->readbacks + snapshot->count; readback++)
        if (staged_size(readback) &&
            !read_now(stream, readback->memory, readback->offset, readback))
            readback->result = SNAPSHOT_FAILED;
    snapshot_finish(snapshot, true);
}

/*
 * Charges one more copy to `watch`, which will be queued after it. A launch's copies may exceed the
 * stream's budget, so those so far may get a marker event, by which they can be waited for.
 */
static bool make_room_for_copy(struct cuda_stream *stream, struct cuda_watch *watch,
                               unsigned entries, enum wait_timeout timeout)
{
    if (stream->entries + entries + 1 > STREAM_SHARE && watch->entries > 1) {
        struct cuda_watch *marker = watch_take(stream, 1);

        if (!marker)
            return false;
        marker->subject.command = watch->subject.command;
        marker->entries += watch->entries - 1;
        watch->entries = 1;
        watch_queue(stream, marker);
    }
    /* One more entry is kept free for such a marker. */
    if (!stream_make_room(stream, entries + 1, timeout))
        return false;
    watch->entries += entries;
    stream->entries += entries;
    return true;
}

static enum snapshot_result queue_copy(struct cuda_stream *stream, struct cuda_watch *watch,
                                       const struct readback *readback, struct staging_slice *space,
                                       enum wait_timeout timeout)
{
    bool bounces = may_be_on_host(readback->memory);
    CUdeviceptr source = bounces ? space->bounce : readback->offset;

    if (!make_room_for_copy(stream, watch, 1 + bounces, timeout))
        return SNAPSHOT_SKIPPED;
    if ((bounces && cu.cuMemcpyAsync(source, readback->offset, readback->bytes, stream->handle) !=
                        CUDA_SUCCESS) ||
        cu.cuMemcpyDtoHAsync(space->staging, source, readback->bytes, stream->handle) !=
            CUDA_SUCCESS)
        return SNAPSHOT_FAILED;
    space->staging += staged_size(readback);
    space->bounce += bounces ? staged_size(readback) : 0;
    return SNAPSHOT_TAKEN;
}

static void take_staged(struct cuda_stream *stream, struct cuda_watch *watch,
                        struct staging_slice space, enum wait_timeout timeout)
{
    struct snapshot *snapshot = watch->subject.snapshot;

    for (struct readback *readback = snapshot->readbacks;
         readback < snapshot->readbacks + snapshot->count; readback++) {
        readback->offset = address_of(readback->memory, readback->offset);
        if (staged_size(readback))
            readback->result = queue_copy(stream, watch, readback, &space, timeout);
    }
    account_enter(stream->context, watch);
    watch_queue(stream, watch);
}

/* Call between internal_calls_begin() and internal_calls_end(). */
static void take(struct cuda_stream *stream, struct snapshot *snapshot, uint64_t command,
                 enum wait_timeout timeout)
{
    uint64_t bytes = 0, bounce_bytes = 0;

    for (struct readback *readback = snapshot->readbacks;
         readback < snapshot->readbacks + snapshot->count; readback++) {
        if (!is_safe_to_read(stream->context, readback->memory, readback->offset, readback->bytes))
            readback->result = SNAPSHOT_UNSAFE;
        if (staged_size(readback) && may_go_before_read(stream, readback->memory))
            readback->result = SNAPSHOT_SKIPPED;
        if (!staged_size(readback) || !readback_allocate(readback))
            continue;
        bytes += staged_size(readback);
        bounce_bytes += may_be_on_host(readback->memory) ? staged_size(readback) : 0;
    }
    if (!stream_make_room(stream, LEAST_ENTRIES, timeout)) {
        snapshot_skip(snapshot);
        return;
    }

    struct staging_slice space = slice_take(stream->context, bytes, bounce_bytes);
    struct cuda_watch *watch = space.staging ? watch_take(stream, 1) : NULL;

    if (watch) {
        watch->subject.command = command;
        watch->subject.snapshot = snapshot;
        watch->subject.staged = space.staging;
        take_staged(stream, watch, space, timeout);
        return;
    }
    if (space.staging)
        slice_return(stream->context);
    if (stream_drain(stream, timeout))
        take_now(stream, snapshot);
    else
        snapshot_skip(snapshot);
}

void copies_take(struct cuda_stream *stream, struct snapshot *snapshot, uint64_t command,
                 enum wait_timeout timeout)
{
    if (!snapshot)
        return;

    struct internal_calls calls = internal_calls_begin(stream->context->handle);

    take(stream, snapshot, command, timeout);
    internal_calls_end(&calls);
}

struct piecewise {
    const struct cuda_stream *stream;
    void *space;
};

static bool read_piece(void *context, const struct memory *memory, uint64_t offset,
                       struct readback *piece)
{
    const struct piecewise *reading = context;

    *piece = (struct readback){.data = reading->space,
                               .bytes = min_u64(memory->bytes - offset, STREAM_PIECE_BYTES)};
    if (!is_safe_to_read(reading->stream->context, memory, offset, piece->bytes))
        piece->result = SNAPSHOT_UNSAFE;
    return piece->result == SNAPSHOT_TAKEN && read_now(reading->stream, memory, offset, piece);
}

void copies_inspect(struct cuda_stream *stream, struct inspection *inspection, enum moment when)
{
    if (!inspection->streamed) {
        copies_take(stream, inspection_snapshot(inspection, when), inspection->plan.command,
                    WAIT_LONG);
        return;
    }
    if (!stream_drain(stream, WAIT_LONG)) {
        inspection_skip(inspection, when);
        return;
    }

    struct internal_calls calls = internal_calls_begin(stream->context->handle);
    char *staged = slice_take(stream->context, STREAM_PIECE_BYTES, 0).staging;
    struct piecewise reading = {stream, staged ? staged : malloc(STREAM_PIECE_BYTES)};

    if (reading.space)
        inspection_stream(inspection, when, (struct piece_reader){read_piece, &reading});
    if (staged)
        slice_return(stream->context);
    else
        free(reading.space);
    internal_calls_end(&calls);
}
