// SPDX-License-Identifier: MIT
#include "tool/collect/drain.h"

#include "tool/collect/damage.h"
#include "tool/collect/drain_source.h"
#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

#define CLOCK_MARGIN_NS 20000 /* more than a writer's clock usually differs from ours */

struct drain_stream *drain_add_stream(struct drain *drain, uint32_t ring,
                                      const struct drain_source *source)
{
    struct drain_stream *stream = xzalloc(sizeof *stream);

    *stream = (struct drain_stream){
        .drain = drain, .source = source, .ring = ring, .kind = RING_EVENTS, .released = 1};
    *APPEND(drain->streams, drain->count) = stream;
    return stream;
}

static void refresh_formats(void *drain)
{
    drain_refresh(drain);
}

struct drain *drain_create(struct arena *arena)
{
    struct drain *drain = xzalloc(sizeof *drain);

    drain->arena = arena;
    drain->registry = (struct format_registry){.arena = arena,
                                               .formats = &drain->formats,
                                               .device_formats = &drain->device_buffers.formats};
    /* An image has no file, and so no device buffers. */
    drain->device_buffers.arena = arena->bytes ? arena : NULL;
    drain->device_buffers.refresh = refresh_formats;
    drain->device_buffers.owner = drain;
    drain->by_ring = xzalloc(arena->ring_slots * sizeof(struct drain_stream *));
    format_registry_add_builtin(&drain->registry, &gap_schema, TYPE_GAP);
    return drain;
}

void drain_destroy(struct drain *drain)
{
    for (size_t i = 0; i < drain->count; i++) {
        device_stream_close(drain->streams[i]->device_buffer);
        page_queue_free(&drain->streams[i]->queue);
        free(drain->streams[i]);
    }
    map_free(&drain->device_streams, NULL);
    map_free(&drain->kernel_cpus, NULL);
    map_free(&drain->queued_streams, NULL);
    format_registry_free(&drain->registry);
    device_formats_free(&drain->device_buffers.formats);
    formats_free(&drain->formats);
    free(drain->streams);
    free(drain->by_ring);
    free(drain);
}

uint64_t drain_round_limit(const struct drain *drain)
{
    return drain->end_time ? UINT64_MAX : clock_ns(TRACE_CLOCK) - CLOCK_MARGIN_NS;
}

void drain_refresh(struct drain *drain)
{
    drain_refresh_rings(drain);
    drain_refresh_device_buffers(drain);
    drain_refresh_kernel(drain);
}

struct drain_stream *drain_stream_of(struct drain *drain, uint32_t ring)
{
    if (ring_is_device_buffer(ring))
        return drain_stream_of_device_buffer(drain, ring);
    if (ring_is_kernels(ring))
        return drain_stream_of_cpu(drain, ring);
    if (ring_is_queued(ring))
        return drain_queued_stream(drain, ring);
    return drain_stream_of_ring(drain, ring);
}

bool drain_take_request(struct drain_stream *stream)
{
    return stream->source->take_request(stream);
}

bool drain_read(struct drain_stream *stream, enum ring_reach reach, struct page *out)
{
    return stream->source->read(stream, reach, out);
}

void drain_release(struct drain_stream *stream)
{
    if (stream->source->release)
        stream->source->release(stream);
}

void drain_skip(struct drain_stream *stream, const struct page *taken)
{
    stream->source->skip(stream, taken);
}

void drain_say_damage(const struct drain *drain)
{
    uint64_t pages = drain->damaged_pages - drain->kernel_counted.damaged_pages;

    if (pages)
        say("%" PRIu64 " page%s of the arena %s damaged, probably by the program's stray writes; "
            "events may be missing or wrong",
            pages, plural(pages), pages == 1 ? "was" : "were");
    /* Relaxed: it guards no data. */
    if (__atomic_load_n(&drain->arena->header->flags, __ATOMIC_RELAXED) & ARENA_HAS_STALLED &&
        drain->lost)
        say("flyrec was stopped or blocked for over five seconds, and the program went on without "
            "it; that has cost events");
}

void drain_give_up(struct drain *drain)
{
    /* Relaxed, as in arena_on_full(): a waiting writer looks again within its time-out. */
    __atomic_store_n(&drain->arena->header->on_full, ON_FULL_OVERWRITE, __ATOMIC_RELAXED);
}

void drain_end(struct drain *drain, uint64_t time)
{
    drain->damaged_pages += damage_count_pages(drain->arena);
    drain_refresh(drain);
    drain_add_unplaced(drain);
    drain->end_time = time;
}
