// SPDX-License-Identifier: MIT
#include "collect/drain.h"

#include "arena/futex.h"
#include "tracedat/point_format.h"
#include "util/alloc.h"

#include <stdlib.h>

static void learn_format(struct formats *formats, const struct record *record)
{
    struct span description = {record->payload + sizeof(struct common_fields),
                               record->size - sizeof(struct common_fields)};

    if (record_type_id(record) == TYPE_POINT)
        formats_add_point(formats, span_string(description));
    else
        formats_add_described(formats, description);
}

static void read_formats(struct drain *drain)
{
    for (size_t i = 0; i < drain->count; i++) {
        struct page_cursor cursor;
        struct record record;
        struct page page;

        /* They are never released, so a recovery finds them whatever became of the collector. */
        while (drain->streams[i]->kind == RING_FORMATS &&
               ring_read(&drain->streams[i]->reader, RING_EVERYTHING, &page))
            for (page_cursor_start(&cursor, &page); page_cursor_next(&cursor, &record);)
                learn_format(&drain->formats, &record);
    }
}

static bool accept_record(void *context, const struct record *record)
{
    struct drain *drain = context;
    const struct format *format = record_format(&drain->formats, record);

    if (UNLIKELY(!format)) {
        /* A format is always stored before its first event, but perhaps since we last looked. */
        drain_refresh(drain);
        format = record_format(&drain->formats, record);
        drain->damaged_pages += !format;
        if (!format)
            return false;
    }
    drain->events++;
    if (format->role == FORMAT_POINT) {
        drain->messages++;
        return true;
    }
    drain->calls += format->role == FORMAT_CALL_ENTRY;
    if (drain->observe && format->role != FORMAT_CALL_ENTRY &&
        (format->role != FORMAT_CALL_EXIT || exit_status(format, record->payload) != 0))
        drain->observe(drain->context, &(struct event){.time = record->time,
                                                       .size = record->size,
                                                       .payload = record->payload,
                                                       .format = format});
    return true;
}

static struct drain_stream *add_stream(struct drain *drain, uint32_t ring, enum ring_kind kind)
{
    struct drain_stream *stream = xzalloc(sizeof *stream);

    *stream = (struct drain_stream){.drain = drain, .ring = ring, .kind = kind, .released = 1};
    *APPEND(drain->streams, drain->count) = stream;
    return stream;
}

struct drain *drain_create(struct arena *arena)
{
    struct drain *drain = xzalloc(sizeof *drain);
    char text[1024];

    drain->arena = arena;
    drain->by_ring = xzalloc(arena->ring_slots * sizeof(struct drain_stream *));
    formats_add_described(
        &drain->formats,
        (struct span){text, event_type_describe(&gap_schema, TYPE_GAP, text, sizeof text)});
    return drain;
}

void drain_destroy(struct drain *drain)
{
    for (size_t i = 0; i < drain->count; i++)
        free(drain->streams[i]);
    formats_free(&drain->formats);
    free(drain->streams);
    free(drain->by_ring);
    free(drain);
}

void drain_refresh(struct drain *drain)
{
    for (uint32_t i = 0, count = arena_rings_used(drain->arena); i < count; i++) {
        struct ring *ring = &drain->arena->rings[i];

        if (drain->by_ring[i] || !ring_is_ready(ring))
            continue;

        struct drain_stream *stream = drain->by_ring[i] = add_stream(drain, i, ring->kind);

        ring_reader_start(&stream->reader, ring, &drain->arena->pool);
        stream->reader.accept = stream->kind == RING_FORMATS ? NULL : accept_record;
        stream->reader.context = drain;
    }
    read_formats(drain);
}

struct drain_stream *drain_stream_of(struct drain *drain, uint32_t ring)
{
    if (ring >= drain->arena->ring_slots)
        return NULL;
    if (!drain->by_ring[ring]) {
        drain->by_ring[ring] = add_stream(drain, ring, RING_EVENTS);
        drain->by_ring[ring]->ended = true;
    }
    return drain->by_ring[ring];
}

bool drain_take_call(struct drain_stream *stream)
{
    /* Relaxed: it is set in call_collector(), and published by the doorbell. */
    return stream->reader.ring && __atomic_load_n(&stream->reader.ring->urgent, __ATOMIC_RELAXED) &&
           __atomic_exchange_n(&stream->reader.ring->urgent, 0, __ATOMIC_RELAXED);
}

static bool write_gap(const struct drain_stream *stream, struct page *out)
{
    const struct drain *drain = stream->drain;
    const struct ring_reader *reader = &stream->reader;
    uint64_t lost = reader->ring ? ring_lost_at_end(reader) : drain->arena->header->unplaced;
    struct {
        uint32_t header;
        struct common_fields common;
        uint32_t events[2];
    } record = {
        (sizeof record - 4) / 4, {.type = TYPE_GAP}, {(uint32_t)lost, (uint32_t)(lost >> 32)}};

    if (!lost || lost >= IMPLAUSIBLE_EVENTS)
        return false;
    out->timestamp = max_u64(reader->ring ? max_u64(reader->ring->dropped_at, reader->position.time)
                                          : drain->latest,
                             drain->arena->header->created);
    memcpy(out->data, &record, sizeof record);
    out->trailer = (struct page_trailer){
        .sequence = reader->position.sequence,
        .first_event = reader->position.events + lost,
        .arena = drain->arena->id,
        .ring = stream->ring,
        .owner.name = "flyrec",
        .version = PAGE_VERSION,
        .magic = PAGE_MAGIC,
    };
    page_seal(out, sizeof record, lost);
    return true;
}

/* Whole pages are missing before this one. Between sound ones, in an image, that is damage. */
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

/* A page may hold nothing but fragments, which do not say. */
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

bool drain_read(struct drain_stream *stream, enum ring_reach reach, struct page *out)
{
    struct drain *drain = stream->drain;
    struct ring_reader *reader = &stream->reader;
    uint64_t expected = reader->position.sequence;

    if (stream->kind == RING_FORMATS || stream->ended)
        return false;
    if (reader->ring && (!drain->end_time || reader->position.time <= drain->end_time) &&
        ring_read(reader, reach, out)) {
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
    drain->lost += page_lost(out);
    return true;
}

void drain_release(struct drain_stream *stream)
{
    if (!stream->reader.ring || stream->released == stream->reader.position.sequence)
        return;
    /* Whoever reads the arena after a visit needs them too. */
    if (stream->kind == RING_DEFINITIONS && !stream->drain->arena->header->allocated)
        return;
    stream->released = stream->reader.position.sequence;
    ring_release(&stream->reader);
    futex_signal(&stream->reader.ring->drained);
}

void drain_skip(struct drain_stream *stream, const struct page *taken)
{
    struct ring_position *position = &stream->reader.position;
    struct page_cursor cursor;
    struct record record;

    if (taken->trailer.sequence > position->sequence)
        note_overwritten(stream, taken);
    *position = (struct ring_position){taken->trailer.sequence + 1, taken->trailer.first_event};
    for (page_cursor_start(&cursor, taken); page_cursor_next(&cursor, &record);)
        position->events += accept_record(stream->drain, &record) && record_is_event(&record);
    find_channel(stream, taken);
    stream->drain->lost += page_lost(taken);
    position->time = cursor.time;
}

void drain_give_up(struct drain *drain)
{
    /* Relaxed, as in policy(): a waiting writer looks again within its time-out. */
    __atomic_store_n(&drain->arena->header->on_full, ON_FULL_OVERWRITE, __ATOMIC_RELAXED);
}

void drain_end(struct drain *drain, uint64_t time)
{
    drain_refresh(drain);
    add_stream(drain, NO_RING, RING_EVENTS);
    drain->end_time = time;
}
