// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/copies.h"

#include "inproc/tracer/cuda/own.h"
#include "inproc/tracer/cuda/room.h"

#include <stdlib.h>

#define LEAST_ENTRIES 2 /* a copy and its event */

static uint64_t room_for(const struct readback *readback)
{
    return readback->result == SNAPSHOT_TAKEN
               ? (readback->bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE
               : 0;
}

/* Room in the stage, and for what may be on the host, in the detour. */
struct staging {
    char *stage; /* NULL if there is none */
    CUdeviceptr detour;
};

/* Both are used from their starts again whenever nothing is in them. */
static struct staging stage_take(struct context *context, uint64_t bytes, uint64_t detour_bytes)
{
    struct staging room = {0};

    pthread_mutex_lock(&context->lock);
    if (context->stage && bytes <= context->stage_bytes - context->stage_used &&
        detour_bytes <= (context->detour ? DETOUR_BYTES - context->detour_used : 0)) {
        room = (struct staging){.stage = context->stage + context->stage_used,
                                .detour = context->detour + context->detour_used};
        context->stage_used += bytes;
        context->detour_used += detour_bytes;
        context->stage_users++;
    }
    pthread_mutex_unlock(&context->lock);
    return room;
}

static void stage_return(struct context *context)
{
    pthread_mutex_lock(&context->lock);
    if (--context->stage_users == 0)
        context->stage_used = context->detour_used = 0;
    pthread_mutex_unlock(&context->lock);
}

void copies_finish(struct context *context, struct snapshot *snapshot, const char *staged,
                   bool copied)
{
    const char *at = staged;

    for (size_t i = 0; copied && i < snapshot->count; at += room_for(&snapshot->readbacks[i++]))
        if (room_for(&snapshot->readbacks[i]))
            memcpy(snapshot->readbacks[i].data, at, snapshot->readbacks[i].bytes);
    if (staged)
        stage_return(context);
    snapshot_finish(snapshot, copied);
}

static CUdeviceptr address_of(const struct memory *memory, uint64_t offset)
{
    return (uintptr_t)memory->handle + offset;
}

/* A copy from the host to the host blocks, even in a stream. So that goes by way of the device. */
static bool may_be_on_host(const struct memory *memory)
{
    return memory->in_host_memory && memory->kind != MEMORY_MANAGED;
}

/* A mapping has no access until cuMemSetAccess gives it, and then only for the devices named. */
static bool is_safe_to_read(const struct context *context, const struct memory *memory)
{
    const struct memory *whole = memory->whole;
    CUmemLocation device = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = context->ordinal};
    unsigned long long access;

    return !whole->is_unsafe_to_read &&
           (!whole->adjoins_next ||
            cu.cuMemGetAccess(&access, &device, address_of(whole, 0)) != CUDA_SUCCESS ||
            access != CU_MEM_ACCESS_FLAGS_PROT_NONE);
}

/* By munmap, cuMemSetAccess or an unload, which flyrec cannot put off as it does a free. */
static bool may_go_before_read(struct stream *stream, const struct memory *memory)
{
    const struct memory *whole = memory->whole;

    if (stream_may_wait(stream) ||
        !(whole->is_registered || whole->adjoins_next || whole->variable))
        return false;
    watches_sweep(stream);
    return !stream_may_wait(stream);
}

/* The stream has been drained. */
static bool read_now(const struct stream *stream, const struct memory *memory, uint64_t offset,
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

/* Likewise. */
static void take_now(struct stream *stream, struct snapshot *snapshot)
{
    for (struct readback *readback = snapshot->readbacks;
         readback < snapshot->readbacks + snapshot->count; readback++)
        if (room_for(readback) && !read_now(stream, readback->memory, readback->offset, readback))
            readback->result = SNAPSHOT_FAILED;
    snapshot_finish(snapshot, true);
}

/*
 * Adds the entries of one more copy to the watch that will be queued behind it. A launch may have
 * more buffers than fit the share, so the copies so far may get a marker, by which they can be
 * waited for.
 */
static bool make_room_for_copy(struct stream *stream, struct cuda_watch *watch, unsigned entries,
                               enum patience patience)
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
    /* With one to spare, for such a marker. */
    if (!stream_make_room(stream, entries + 1, patience))
        return false;
    watch_add_entries(stream, watch, entries);
    return true;
}

/* Returns the probe's result. */
static enum snapshot_result queue_copy(struct stream *stream, struct cuda_watch *watch,
                                       const struct readback *readback, struct staging *room,
                                       enum patience patience)
{
    bool detours = may_be_on_host(readback->memory);
    CUdeviceptr source = detours ? room->detour : readback->offset;

    if (!make_room_for_copy(stream, watch, 1 + detours, patience))
        return SNAPSHOT_SKIPPED;
    if ((detours && cu.cuMemcpyAsync(source, readback->offset, readback->bytes, stream->handle) !=
                        CUDA_SUCCESS) ||
        cu.cuMemcpyDtoHAsync(room->stage, source, readback->bytes, stream->handle) != CUDA_SUCCESS)
        return SNAPSHOT_FAILED;
    room->stage += room_for(readback);
    room->detour += detours ? room_for(readback) : 0;
    return SNAPSHOT_TAKEN;
}

static void take_staged(struct stream *stream, struct cuda_watch *watch, struct staging room,
                        enum patience patience)
{
    struct snapshot *snapshot = watch->subject.snapshot;

    for (struct readback *readback = snapshot->readbacks;
         readback < snapshot->readbacks + snapshot->count; readback++) {
        readback->offset = address_of(readback->memory, readback->offset);
        if (room_for(readback))
            readback->result = queue_copy(stream, watch, readback, &room, patience);
    }
    tracker_enter(stream->context, watch);
    watch_queue(stream, watch);
}

/* Needs the calls of own_calls_begin(). */
static void take(struct stream *stream, struct snapshot *snapshot, uint64_t command,
                 enum patience patience)
{
    uint64_t bytes = 0, detour_bytes = 0;

    for (struct readback *readback = snapshot->readbacks;
         readback < snapshot->readbacks + snapshot->count; readback++) {
        if (!is_safe_to_read(stream->context, readback->memory))
            readback->result = SNAPSHOT_UNSAFE;
        if (room_for(readback) && may_go_before_read(stream, readback->memory))
            readback->result = SNAPSHOT_SKIPPED;
        if (!room_for(readback) || !readback_allocate(readback))
            continue;
        bytes += room_for(readback);
        detour_bytes += may_be_on_host(readback->memory) ? room_for(readback) : 0;
    }
    if (!stream_make_room(stream, LEAST_ENTRIES, patience)) {
        snapshot_skip(snapshot);
        return;
    }

    struct staging room = stage_take(stream->context, bytes, detour_bytes);
    struct cuda_watch *watch = room.stage ? watch_take(stream, 1) : NULL;

    if (watch) {
        watch->subject.command = command;
        watch->subject.snapshot = snapshot;
        watch->subject.staged = room.stage;
        take_staged(stream, watch, room, patience);
        return;
    }
    if (room.stage)
        stage_return(stream->context);
    if (stream_drain(stream, patience))
        take_now(stream, snapshot);
    else
        snapshot_skip(snapshot);
}

void copies_take(struct stream *stream, struct snapshot *snapshot, uint64_t command,
                 enum patience patience)
{
    if (!snapshot)
        return;

    struct own_calls calls = own_calls_begin(stream->context->handle);

    take(stream, snapshot, command, patience);
    own_calls_end(&calls);
}

struct piecewise {
    const struct stream *stream;
    void *room;
};

static bool read_piece(void *context, const struct memory *memory, uint64_t offset,
                       struct readback *piece)
{
    const struct piecewise *reading = context;

    *piece = (struct readback){.data = reading->room,
                               .bytes = min_u64(memory->bytes - offset, STREAM_PIECE_BYTES)};
    if (!is_safe_to_read(reading->stream->context, memory))
        piece->result = SNAPSHOT_UNSAFE;
    return piece->result == SNAPSHOT_TAKEN && read_now(reading->stream, memory, offset, piece);
}

void copies_inspect(struct stream *stream, struct inspection *inspection, enum moment when)
{
    if (!inspection->streamed) {
        copies_take(stream, inspection_snapshot(inspection, when), inspection->plan.command,
                    FOR_LONG);
        return;
    }
    if (!stream_drain(stream, FOR_LONG)) {
        inspection_skip(inspection, when);
        return;
    }

    struct own_calls calls = own_calls_begin(stream->context->handle);
    char *staged = stage_take(stream->context, STREAM_PIECE_BYTES, 0).stage;
    struct piecewise reading = {stream, staged ? staged : malloc(STREAM_PIECE_BYTES)};

    if (reading.room)
        inspection_stream(inspection, when, (struct piece_reader){read_piece, &reading});
    if (staged)
        stage_return(stream->context);
    else
        free(reading.room);
    own_calls_end(&calls);
}
