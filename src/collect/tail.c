// SPDX-License-Identifier: MIT
#include "collect/tail.h"

#include "collect/page_builder.h"
#include "collect/recording.h"
#include "util/alloc.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define CAUSE_RING ARENA_MAX_RINGS /* no arena has one of this number */

struct tail_stream {
    bool is_definition;
    uint64_t added;
    struct page *pages; /* a circle, except for definitions */
    size_t count;
};

static struct page *page_at(const struct tail_stream *stream, size_t index)
{
    return &stream->pages[((stream->is_definition ? 0 : stream->added) + index) % stream->count];
}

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

/* A ring of definitions that overwrites has all that is needed, so no more pages are kept. */
static void forget_overwritten(struct tail_stream *kept, const struct drain_stream *stream)
{
    /* Relaxed: it only grows. */
    size_t needed = __atomic_load_n(&stream->reader.ring->pages, __ATOMIC_RELAXED);

    if (stream->drain->arena->header->on_full != ON_FULL_OVERWRITE || !needed ||
        kept->count <= needed)
        return;
    memmove(kept->pages, kept->pages + kept->count - needed, needed * sizeof *kept->pages);
    kept->count = needed;
}

void tail_add(struct tail *tail, const struct drain_stream *stream, const struct page *pages,
              size_t count)
{
    struct tail_stream *kept = map_get(&tail->streams, stream->ring);

    if (!count)
        return;
    if (!kept) {
        map_set(&tail->streams, stream->ring, kept = xzalloc(sizeof *kept));
        kept->is_definition = stream->kind == RING_DEFINITIONS;
    }

    bool joins =
        kept->count && stream->reader.ring && join_piece(page_at(kept, kept->count - 1), pages);

    for (size_t i = joins; i < count; i++, kept->added++) {
        if (kept->is_definition || kept->count < TAIL_PAGES)
            *APPEND(kept->pages, kept->count) = pages[i];
        else if (count - i <= TAIL_PAGES)
            kept->pages[kept->added % TAIL_PAGES] = pages[i];
    }
    if (kept->is_definition && stream->reader.ring)
        forget_overwritten(kept, stream);
}

static bool has_event(const struct tail *tail, const struct event *event)
{
    struct page_cursor cursor;
    struct record record;

    map_for_each (slot, &tail->streams) {
        const struct tail_stream *stream = slot->value;

        for (size_t i = 0; i < stream->count; i++)
            for (page_cursor_start(&cursor, &stream->pages[i]); page_cursor_next(&cursor, &record);)
                /* A ring puts off an event that would be earlier than its last. */
                if (record.time >= event->time && record_type_id(&record) == event->format->id &&
                    (record.time == event->time ||
                     (record.size == event->size && record.time - event->time < NS_PER_MS &&
                      memcmp(record.payload, event->payload, record.size) == 0)))
                    return true;
    }
    return false;
}

/* As a stream of its own. */
static bool spool_cause(struct spool *spool, const struct drain *drain,
                        const struct tail_output *output)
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
static bool spool_stream(struct spool *spool, uint32_t ring, const struct tail_stream *stream,
                         uint64_t *dropped)
{
    const struct page *first = page_at(stream, 0);
    uint64_t earlier =
        first->trailer.first_event - min_u64(page_lost(first), first->trailer.first_event);
    bool written = true;

    if (stream->added > stream->count && earlier) {
        struct page gap;

        page_builder_start_gap(&gap, first->timestamp,
                               ring_is_outlet(ring) ? TYPE_DEVICE_GAP : TYPE_GAP,
                               first->trailer.owner.tid, earlier);
        gap.trailer = first->trailer;
        written = spool_add(spool, ring, false, &gap, 1);
        *dropped += earlier;
    }
    for (size_t i = 0; written && i < stream->count; i++)
        written = spool_add(spool, ring, stream->is_definition, page_at(stream, i), 1);
    return written;
}

bool tail_write(const struct tail *tail, const struct drain *drain,
                const struct tail_output *output)
{
    struct text *facts = output->facts;
    struct thread_names names = {0};
    struct text tasks = {0};
    uint64_t dropped = 0;
    struct spool spool;
    bool written = true;

    if (!spool_create(&spool, output->scratch, 0, &(struct error){0}))
        return false;
    map_for_each (slot, &tail->streams) {
        const struct tail_stream *stream = slot->value;
        uint32_t ring = (uint32_t)slot->key;

        written = written && spool_stream(&spool, ring, stream, &dropped);
        for (size_t i = 0; i < stream->count && !ring_is_kernels(ring); i++)
            thread_names_learn(&names, page_at(stream, i));
    }
    if (output->cause_count && !has_event(tail, output->cause))
        written = written && spool_cause(&spool, drain, output);
    thread_names_write(&names, &tasks);
    recording_add_origin(facts, drain->arena->header);
    if (dropped)
        facts_add(facts, "overwritten", "%" PRIu64, dropped);
    written = written &&
              spool_join(&spool, (struct trace_head){&drain->formats, &tasks, facts}, output->fd);

    int problem = errno;

    spool_close(&spool);
    unlink(output->scratch);
    thread_names_free(&names);
    text_free(&tasks);
    errno = problem;
    return written;
}

static void free_stream(void *stream)
{
    free(((struct tail_stream *)stream)->pages);
    free(stream);
}

void tail_free(struct tail *tail)
{
    map_free(&tail->streams, free_stream);
}
