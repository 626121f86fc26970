// SPDX-License-Identifier: MIT
/* The streams of the arena's rings. */
#include "shared/arena/futex.h"
#include "tool/collect/drain_source.h"
#include "tool/collect/page_builder.h"

#define CLOCK_ERROR_NS (10 * NS_PER_MS) /* far more than a writer's clock can be ahead */

static bool write_gap(const struct drain_stream *stream, struct page *out)
{
    const struct drain *drain = stream->drain;
    const struct ring_reader *reader = &stream->reader;
    uint64_t lost = reader->ring ? ring_lost_at_end(reader) : drain->arena->header->unplaced;
    uint64_t time =
        reader->ring ? max_u64(reader->ring->dropped_at, reader->position.time) : drain->latest;

    if (!lost || lost >= IMPLAUSIBLE_EVENTS)
        return false;
    page_builder_start_gap(out, max_u64(time, drain->arena->header->created), TYPE_GAP, 0, lost);
    out->trailer = (struct page_trailer){
        .sequence = reader->position.sequence,
        .first_event = reader->position.events + lost,
        .arena = drain->arena->id,
        .ring = stream->ring,
        .owner.name = "flyrec",
        .version = PAGE_VERSION,
        .magic = PAGE_MAGIC,
    };
    return true;
}

/* Counts the pages missing before `page` as overwritten, unless damage could explain the gap. */
static void note_overwritten(struct drain_stream *stream, const struct page *page)
{
    struct drain *drain = stream->drain;
    uint64_t lost = page_lost(page);

    if (!lost || (drain->damaged_pages && page->trailer.first_event != lost))
        return;
    drain->overwritten += lost;
    stream->overwritten += lost;
    stream->complete_from = page->timestamp;
}

/* Learns the stream's channel from a trace point. A page with only fragments has none. */
static void find_channel(struct drain_stream *stream, const struct page *page)
{
    struct page_cursor cursor;
    struct record record;

    if (!stream->overwritten || !stream->drain->messages)
        return;
    for (page_cursor_start(&cursor, page);
         !stream->channel && page_cursor_next(&cursor, &record);) {
        const struct format *format = record_format(&stream->drain->formats, &record);

        if (format && format->role == FORMAT_POINT)
            stream->channel = format->system;
    }
}

/*
 * Stops at the end time, so that a writer that is still running cannot keep the collector reading.
 */
static bool is_past_the_end(struct drain_stream *stream)
{
    struct drain *drain = stream->drain;
    const struct ring_position *position = &stream->reader.position;

    if (!drain->end_time || position->time <= drain->end_time)
        return false;
    if (!stream->last_sequence && position->time > clock_ns(TRACE_CLOCK) + CLOCK_ERROR_NS) {
        drain->damaged_pages++;
        stream->last_sequence = position->sequence + drain->arena->pool.count;
    }
    return position->sequence > stream->last_sequence;
}

static bool read_page(struct drain_stream *stream, enum ring_reach reach, struct page *out)
{
    struct drain *drain = stream->drain;
    struct ring_reader *reader = &stream->reader;
    uint64_t expected = reader->position.sequence;

    if (stream->kind == RING_FORMATS || stream->ended)
        return false;
    if (reader->ring && !is_past_the_end(stream) && ring_read(reader, reach, out)) {
        drain->latest = max_u64(drain->latest, reader->position.time);
        if (out->trailer.sequence > expected)
            note_overwritten(stream, out);
        find_channel(stream, out);
    } else {
        stream->ended = drain->end_time != 0;
        if (!stream->ended || !write_gap(stream, out))
            return false;
        drain->events++;
    }
    return true;
}

static bool read_ring(struct drain_stream *stream, enum ring_reach reach, struct page *out)
{
    return drain_read_in_window(stream, reach, out, read_page);
}

static bool take_request(struct drain_stream *stream)
{
    /* Relaxed: it is set in call_collector(), and published by the doorbell. */
    return stream->reader.ring && __atomic_load_n(&stream->reader.ring->urgent, __ATOMIC_RELAXED) &&
           __atomic_exchange_n(&stream->reader.ring->urgent, 0, __ATOMIC_RELAXED);
}

size_t drain_pages_due(const struct drain_stream *stream)
{
    const struct ring *ring = stream->reader.ring;
    uint64_t waiting = ring ? ring_pages_waiting(&stream->reader) : UINT64_MAX;

    /* Relaxed: a ring only grows. */
    if (waiting >= SPOOL_MAX_PAGES ||
        __atomic_load_n(&ring->pages, __ATOMIC_RELAXED) <= 2 * (waiting % BATCH_PAGES + 1))
        return SPOOL_MAX_PAGES;
    return waiting - waiting % BATCH_PAGES;
}

static void release(struct drain_stream *stream)
{
    if (!stream->reader.ring || stream->kind == RING_FORMATS ||
        stream->released == stream->reader.position.sequence)
        return;
    /*
     * A program's own arena keeps its definitions, for whoever reads it after flyrec has detached.
     */
    if (stream->kind == RING_DEFINITIONS && !stream->drain->arena->header->allocated)
        return;
    stream->released = stream->reader.position.sequence;
    ring_release(&stream->reader);
    arena_heartbeat(stream->drain->arena->header);
    futex_signal(&stream->reader.ring->drained);
}

void drain_skip_ring_page(struct drain_stream *stream, const struct page *taken)
{
    if (taken->trailer.sequence > stream->reader.position.sequence)
        note_overwritten(stream, taken);
    drain_skip_records(stream, taken);
    find_channel(stream, taken);
}

static const struct drain_source ring_source = {.read = read_ring,
                                                .take_request = take_request,
                                                .release = release,
                                                .skip = drain_skip_ring_page};

static void read_formats(struct drain *drain)
{
    for (size_t i = 0; i < drain->count; i++) {
        struct page_cursor cursor;
        struct record record;
        struct page page;

        /*
         * Format pages are never released, so a recovery finds them even if the collector has died.
         */
        while (drain->streams[i]->kind == RING_FORMATS &&
               ring_read(&drain->streams[i]->reader, RING_EVERYTHING, &page))
            for (page_cursor_start(&cursor, &page); page_cursor_next(&cursor, &record);)
                format_registry_add_record(&drain->registry, &record);
    }
}

void drain_refresh_rings(struct drain *drain)
{
    for (uint32_t i = 0, count = arena_rings_used(drain->arena); i < count; i++) {
        struct ring *ring = &drain->arena->rings[i];

        if (drain->by_ring[i] || !ring_is_ready(ring))
            continue;

        struct drain_stream *stream = drain->by_ring[i] = drain_add_stream(drain, i, &ring_source);

        stream->kind = ring->kind;
        ring_reader_start(&stream->reader, ring, &drain->arena->pool);
        if (stream->kind == RING_FORMATS)
            continue;
        stream->reader.accept = drain_accept_record;
        stream->reader.accept_many = drain_accept_records;
        stream->reader.context = drain;
    }
    read_formats(drain);
}

struct drain_stream *drain_stream_of_ring(struct drain *drain, uint32_t ring)
{
    if (ring >= drain->arena->ring_slots)
        return NULL;
    if (!drain->by_ring[ring]) {
        drain->by_ring[ring] = drain_add_stream(drain, ring, &ring_source);
        drain->by_ring[ring]->ended = true;
    }
    return drain->by_ring[ring];
}

void drain_add_unplaced(struct drain *drain)
{
    drain_add_stream(drain, NO_RING, &ring_source);
}

uint64_t drain_last_drop(struct drain *drain)
{
    const struct arena *arena = drain->arena;
    /* These loads are relaxed, because no other data is read through them. */
    uint64_t unplaced = __atomic_load_n(&arena->header->unplaced, __ATOMIC_RELAXED);
    uint64_t now = clock_ns(TRACE_CLOCK);

    if (unplaced != drain->unplaced)
        drain->dropped_at = now;
    drain->unplaced = unplaced;
    for (uint32_t i = 0, count = arena_rings_used(arena); i < count; i++) {
        uint64_t time = __atomic_load_n(&arena->rings[i].dropped_at, __ATOMIC_RELAXED);

        if (!__atomic_load_n(&arena->rings[i].channel, __ATOMIC_RELAXED) &&
            time < now + CLOCK_ERROR_NS)
            drain->dropped_at = max_u64(drain->dropped_at, time);
    }
    return drain->dropped_at;
}
