// SPDX-License-Identifier: MIT
#include "intercept/cuda/copies.h"

#include "intercept/cuda/own.h"
#include "intercept/cuda/watch.h"

#include <stdlib.h>

static uint64_t room_for(const struct probe *probe)
{
    return probe->result == SNAPSHOT_TAKEN
               ? (probe->bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE
               : 0;
}

/* The stage is used from its start again whenever nothing is in it. */
static char *stage_take(struct context *context, uint64_t bytes)
{
    char *room = NULL;

    pthread_mutex_lock(&context->lock);
    if (context->stage && bytes <= context->stage_bytes - context->stage_used) {
        room = context->stage + context->stage_used;
        context->stage_used += bytes;
        context->stage_users++;
    }
    pthread_mutex_unlock(&context->lock);
    return room;
}

static void stage_return(struct context *context)
{
    pthread_mutex_lock(&context->lock);
    if (--context->stage_users == 0)
        context->stage_used = 0;
    pthread_mutex_unlock(&context->lock);
}

void copies_finish(struct context *context, struct snapshot *snapshot, const char *staged,
                   bool copied)
{
    const char *at = staged;

    for (size_t i = 0; copied && i < snapshot->count; at += room_for(&snapshot->probes[i++]))
        if (room_for(&snapshot->probes[i]))
            memcpy(snapshot->probes[i].data, at, snapshot->probes[i].bytes);
    if (staged)
        stage_return(context);
    snapshot_finish(snapshot, copied);
}

static CUdeviceptr address_of(const struct memory *memory, uint64_t offset)
{
    return (uintptr_t)memory->handle + offset;
}

/* A copy from the host to the host blocks, even in a stream. */
static bool may_be_on_host(const struct memory *memory)
{
    return memory->in_host_memory && memory->kind != MEMORY_MANAGED;
}

/* The stream has been drained. */
static bool read_now(const struct stream *stream, const struct memory *memory, uint64_t offset,
                     struct probe *to)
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

static void take_now(struct stream *stream, struct snapshot *snapshot, enum patience patience)
{
    bool drained = stream_drain(stream, patience);

    for (struct probe *probe = snapshot->probes; probe < snapshot->probes + snapshot->count;
         probe++)
        if (!drained && probe->result == SNAPSHOT_TAKEN)
            probe->result = SNAPSHOT_SKIPPED;
        else if (room_for(probe) && !read_now(stream, probe->memory, probe->offset, probe))
            probe->result = SNAPSHOT_FAILED;
    snapshot_finish(snapshot, drained);
}

static void take_staged(struct stream *stream, struct cuda_watch *watch)
{
    struct snapshot *snapshot = watch->subject.snapshot;
    char *at = watch->subject.staged;

    for (struct probe *probe = snapshot->probes; probe < snapshot->probes + snapshot->count;
         at += room_for(probe++))
        if (room_for(probe) && cu.cuMemcpyDtoHAsync(at, address_of(probe->memory, probe->offset),
                                                    probe->bytes, stream->handle) != CUDA_SUCCESS)
            probe->result = SNAPSHOT_FAILED;
    watch_queue(stream, watch);
}

void copies_take(struct stream *stream, struct snapshot *snapshot, uint64_t command,
                 enum patience patience)
{
    bool stages = true;
    uint64_t bytes = 0;

    if (!snapshot)
        return;
    for (struct probe *probe = snapshot->probes; probe < snapshot->probes + snapshot->count;
         probe++) {
        bytes += probe->result == SNAPSHOT_TAKEN && probe->bytes && probe_stage(probe)
                     ? room_for(probe)
                     : 0;
        stages &= !may_be_on_host(probe->memory);
    }

    struct own_calls calls = own_calls_begin(stream->context->handle);
    char *staged = stages ? stage_take(stream->context, bytes) : NULL;
    struct cuda_watch *watch = staged ? watch_take(stream) : NULL;

    if (watch) {
        watch->subject =
            (struct watch_subject_of_cuda){command, .snapshot = snapshot, .staged = staged};
        take_staged(stream, watch);
    } else {
        if (staged)
            stage_return(stream->context);
        /* A full stage is no sign that the stream waits for the program. */
        take_now(stream, snapshot, stages ? FOR_LONG : patience);
    }
    own_calls_end(&calls);
}

struct reading {
    const struct stream *stream;
    void *room;
};

static bool read_piece(void *context, const struct memory *memory, uint64_t offset,
                       struct probe *piece)
{
    const struct reading *reading = context;

    *piece = (struct probe){.data = reading->room,
                            .bytes = min_u64(memory->bytes - offset, STREAM_PIECE_BYTES)};
    return read_now(reading->stream, memory, offset, piece);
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
    char *staged = stage_take(stream->context, STREAM_PIECE_BYTES);
    struct reading reading = {stream, staged ? staged : malloc(STREAM_PIECE_BYTES)};

    if (reading.room)
        inspection_stream(inspection, when, (struct piece_reader){read_piece, &reading});
    if (staged)
        stage_return(stream->context);
    else
        free(reading.room);
    own_calls_end(&calls);
}
