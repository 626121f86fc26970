// SPDX-License-Identifier: MIT
#include "tool/collect/recent_pages.h"

#include "tool/collect/page_builder.h"
#include "tool/collect/recording.h"
#include "util/alloc.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define CAUSE_RING ARENA_MAX_RINGS /* a ring number that no arena uses */

struct recent_stream {
    bool is_definition;
    bool has_dropped;
    struct page **pages; /* the oldest first */
    size_t count;
};

/* A page that is still being written comes in pieces, one for each time that it is read. */
static bool join_piece(struct page *page, const struct page *piece)
{
    struct page joined = *page;
    struct page_builder builder = {.page = &joined};
    struct page_cursor cursor;
    struct record record;

    if (piece->trailer.sequence != page->trailer.sequence || page_lost(piece))
        return false;
    for (page_cursor_start(&cursor, page); page_cursor_next(&cursor, &record);)
        continue;
    builder.length = cursor.length;
    builder.time = cursor.time;
    for (page_cursor_start(&cursor, piece); page_cursor_next(&cursor, &record);) {
        uint8_t *payload = record.time < builder.time
                               ? NULL
                               : page_builder_add(&builder, record.time, record.size);

        if (!payload)
            return false;
        memcpy(payload, record.payload, record.size);
    }
    page_seal(&joined, builder.length, page_lost(page));
    joined.trailer.owner = piece->trailer.owner;
    *page = joined;
    return true;
}

/*
 * An overwriting ring keeps no more pages here than it has itself. Otherwise a thousand short
 * threads would take 64 pages each.
 */
static size_t limit_of(const struct drain_stream *stream)
{
    size_t limit = stream->kind == RING_DEFINITIONS ? SIZE_MAX : RECENT_PAGES;

    if (!stream->reader.ring || arena_on_full(stream->drain->arena) != ON_FULL_OVERWRITE)
        return limit;
    /* Relaxed: the count only grows, and guards no data. */
    return min_u64(limit,
                   max_u64(__atomic_load_n(&stream->reader.ring->pages, __ATOMIC_RELAXED), 2));
}

static void keep(struct recent_stream *kept, const struct page *page, size_t limit)
{
    struct page *place = kept->count < limit ? xrealloc(NULL, sizeof *place) : kept->pages[0];

    if (kept->count < limit) {
        *APPEND(kept->pages, kept->count) = place;
    } else {
        memmove(kept->pages, kept->pages + 1, (kept->count - 1) * sizeof(struct page *));
        kept->pages[kept->count - 1] = place;
        kept->has_dropped = true;
    }
    *place = *page;
}

void recent_pages_add(struct recent_pages *recent, const struct drain_stream *stream,
                      const struct page *pages, size_t count)
{
    struct recent_stream *kept = map_get(&recent->streams, stream->ring);

    if (!count)
        return;
    if (!kept) {
        map_set(&recent->streams, stream->ring, kept = xzalloc(sizeof *kept));
        kept->is_definition = stream->kind == RING_DEFINITIONS;
    }

    bool joins =
        kept->count && stream->reader.ring && join_piece(kept->pages[kept->count - 1], pages);
    size_t limit = limit_of(stream);

    for (size_t i = joins; i < count; i++)
        keep(kept, &pages[i], limit);
}

static bool has_event(const struct recent_pages *recent, const struct event *event)
{
    struct page_cursor cursor;
    struct record record;

    map_for_each (slot, &recent->streams) {
        const struct recent_stream *stream = slot->value;

        for (size_t i = 0; i < stream->count; i++)
            for (page_cursor_start(&cursor, stream->pages[i]); page_cursor_next(&cursor, &record);)
                /* A ring raises the time of an event that would be earlier than its last. */
                if (record.time >= event->time && record_type_id(&record) == event->format->id &&
                    (record.time == event->time ||
                     (record.size == event->size && record.time - event->time < NS_PER_MS &&
                      memcmp(record.payload, event->payload, record.size) == 0)))
                    return true;
    }
    return false;
}

/* Spools the cause as a stream of its own. */
static bool spool_cause(struct spool *spool, const struct drain *drain,
                        const struct recent_pages_output *output)
{
    struct page page = {0};
    struct page_builder builder = page_builder_start(&page, output->cause->time);

    for (size_t i = 0; i < output->cause_count; i++) {
        const struct event *event = &output->cause[i];
        uint8_t *payload =
            page_builder_add(&builder, max_u64(event->time, builder.time), event->size);

        if (payload)
            memcpy(payload, event->payload, event->size);
    }
    page_seal(&page, builder.length, 0);
    page.trailer = (struct page_trailer){.sequence = 1,
                                         .arena = drain->arena->id,
                                         .ring = CAUSE_RING,
                                         .owner = output->cause->owner,
                                         .version = PAGE_VERSION,
                                         .magic = PAGE_MAGIC};
    return spool_add(spool, CAUSE_RING, false, &page, 1);
}

/* `*dropped` grows by the events that came before the first page. */
static bool spool_stream(struct spool *spool, uint32_t ring, const struct recent_stream *stream,
                         uint64_t *dropped)
{
    const struct page *first = stream->pages[0];
    uint64_t earlier =
        first->trailer.first_event - min_u64(page_lost(first), first->trailer.first_event);
    bool written = true;

    if (stream->has_dropped && earlier) {
        struct page gap;

        page_builder_start_gap(&gap, first->timestamp,
                               ring_is_device_buffer(ring) ? TYPE_DEVICE_GAP : TYPE_GAP,
                               first->trailer.owner.tid, earlier);
        gap.trailer = first->trailer;
        written = spool_add(spool, ring, stream->is_definition, &gap, 1);
        *dropped += earlier;
    }
    for (size_t i = 0; written && i < stream->count; i++)
        written = spool_add(spool, ring, stream->is_definition, stream->pages[i], 1);
    return written;
}

bool recent_pages_write(const struct recent_pages *recent, const struct drain *drain,
                        const struct recent_pages_output *output)
{
    struct metadata *metadata = output->metadata;
    struct thread_names names = {0};
    struct text tasks = {0};
    uint64_t dropped = 0;
    struct spool spool;
    bool written = true;

    if (!spool_create(&spool, output->scratch, 0, &(struct error){0}))
        return false;
    map_for_each (slot, &recent->streams) {
        const struct recent_stream *stream = slot->value;
        uint32_t ring = (uint32_t)slot->key;

        written = written && spool_stream(&spool, ring, stream, &dropped);
        for (size_t i = 0; i < stream->count && !ring_is_kernels(ring); i++)
            thread_names_learn(&names, stream->pages[i]);
    }
    if (output->cause_count && !has_event(recent, output->cause))
        written = written && spool_cause(&spool, drain, output);
    thread_names_write(&names, &tasks);
    recording_add_origin(metadata, drain->arena->header);
    if (dropped)
        metadata_add_number(metadata, META_OVERWRITTEN, dropped);
    written = written &&
              spool_join(&spool,
                         (struct trace_head){
                             .formats = &drain->formats, .tasks = &tasks, .metadata = metadata},
                         output->fd);

    int problem = errno;

    spool_close(&spool);
    unlink(output->scratch);
    thread_names_free(&names);
    text_free(&tasks);
    errno = problem;
    return written;
}

static void free_stream(void *data)
{
    struct recent_stream *stream = data;

    for (size_t i = 0; i < stream->count; i++)
        free(stream->pages[i]);
    free(stream->pages);
    free(stream);
}

void recent_pages_free(struct recent_pages *recent)
{
    map_free(&recent->streams, free_stream);
}
