// SPDX-License-Identifier: MIT
#include "tool/collect/cap.h"

#include "tool/collect/drain.h"
#include "tool/collect/page_builder.h"
#include "util/alloc.h"
#include "util/output_file.h"

#include <errno.h>
#include <stdlib.h>

#define LEAST_CHUNKS 32  /* chunks are kept this small so that a trace can nearly fill its limit */
#define STREAM_BYTES 200 /* for each stream: its entry in the head, and a gap event */

/*
 * A quarter is kept for host events: device events are stamped late, and would evict their
 * launches, and the Linux kernel's events may far outnumber the program's.
 */
#define HOST_SHARE 4

struct cap_stream {
    uint32_t ring;
    uint64_t lost;               /* events in the removed chunks, and losses marked in them */
    uint64_t time;               /* of the gap event */
    struct page_trailer trailer; /* for the gap event's page */
};

struct cap_chunk {
    struct cap_stream *stream;
    uint64_t offset, bytes; /* in the spool */
    uint64_t first_time, last_time;
    uint64_t events, lost;
    uint64_t sequence; /* of its last page */
    bool is_definition, is_kept;
};

static uint16_t gap_type_of(uint32_t ring)
{
    return ring_is_device_buffer(ring) ? TYPE_DEVICE_GAP
           : ring_is_systems(ring)     ? TYPE_SYSTEM_GAP
                                       : TYPE_GAP;
}

static struct cap_chunk describe(struct cap *cap, uint32_t ring, const struct page *pages,
                                 size_t count)
{
    struct cap_chunk chunk = {.stream = map_get(&cap->streams, ring),
                              .first_time = pages->timestamp,
                              .sequence = pages[count - 1].trailer.sequence};
    struct page_cursor cursor;
    struct record record;

    if (!chunk.stream) {
        map_set(&cap->streams, ring, chunk.stream = xzalloc(sizeof *chunk.stream));
        *chunk.stream = (struct cap_stream){.ring = ring, .trailer = pages->trailer};
    }
    for (const struct page *page = pages; page < pages + count; page++) {
        for (page_cursor_start(&cursor, page); page_cursor_next(&cursor, &record);)
            chunk.events += (record_is_event(&record) || ring_is_systems(ring)) &&
                            record_type_id(&record) != gap_type_of(ring);
        chunk.lost += page_lost(page);
        chunk.last_time = cursor.time;
    }
    return chunk;
}

static void count_removed(struct cap *cap, const struct cap_chunk *chunk)
{
    struct cap_stream *stream = chunk->stream;

    if (cap->evicts || !stream->lost)
        stream->time = cap->evicts ? chunk->last_time : chunk->first_time;
    stream->lost += chunk->events + chunk->lost;
    stream->trailer.sequence = chunk->sequence;
    cap->removed += chunk->events;
}

/* Sorts the chunks to keep first. A stream's chunks stay in order, so the kept part has no hole. */
static int compare_chunks(const void *first, const void *second, void *context)
{
    const struct cap_chunk *a = *(struct cap_chunk *const *)first,
                           *b = *(struct cap_chunk *const *)second;
    bool evicts = ((const struct cap *)context)->evicts;
    uint64_t a_time = evicts ? a->last_time : a->first_time,
             b_time = evicts ? b->last_time : b->first_time;

    return (a_time != b_time ? a_time < b_time : a < b) != evicts ? -1 : 1;
}

static uint64_t bytes_in_file(const struct cap_chunk *chunk)
{
    return chunk->bytes - SPOOL_PREFIX_BYTES;
}

/* Keeps more chunks, in order, until one does not fit. Returns the bytes that they take. */
static uint64_t keep_more(struct cap_chunk **order, size_t count, uint64_t room, bool only_of_host)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < count; i++) {
        uint32_t ring = order[i]->stream->ring;

        if (order[i]->is_kept ||
            (only_of_host && (ring_is_device_buffer(ring) || ring_is_queued(ring))))
            continue;
        if (bytes + bytes_in_file(order[i]) > room)
            break;
        bytes += bytes_in_file(order[i]);
        order[i]->is_kept = true;
    }
    return bytes;
}

static void choose_kept(struct cap *cap, uint64_t room)
{
    struct cap_chunk **order = xzalloc(cap->count * sizeof(struct cap_chunk *));

    for (size_t i = 0; i < cap->count; i++) {
        order[i] = &cap->chunks[i];
        order[i]->is_kept = order[i]->is_definition;
        if (order[i]->is_kept)
            room -= min_u64(bytes_in_file(order[i]), room);
    }
    qsort_r(order, cap->count, sizeof(struct cap_chunk *), compare_chunks, cap);
    if (cap->evicts)
        room -= keep_more(order, cap->count, room / HOST_SHARE, true);
    keep_more(order, cap->count, room, false);
    free(order);
    for (size_t i = 0; i < cap->count; i++)
        if (!cap->chunks[i].is_kept)
            count_removed(cap, &cap->chunks[i]);
}

static bool add_marks(struct cap *cap, struct spool *spool)
{
    struct page page;

    cap->marks = 0;
    map_for_each (slot, &cap->streams) {
        const struct cap_stream *stream = slot->value;

        if (!stream->lost)
            continue;
        page_builder_start_gap(&page, stream->time, gap_type_of(stream->ring),
                               stream->trailer.owner.tid, stream->lost);
        page.trailer = stream->trailer;
        page.trailer.first_event = stream->lost;
        page.trailer.next = 0;
        cap->marks++;
        if (!spool_add(spool, stream->ring, false, &page, 1))
            return false;
    }
    return true;
}

static bool copy_kept(struct cap *cap, const struct spool *from, struct spool *to)
{
    size_t kept = 0;

    for (size_t i = 0; i < cap->count; i++) {
        struct cap_chunk chunk = cap->chunks[i];
        uint64_t offset = to->bytes;

        if (!chunk.is_kept)
            continue;
        if (!spool_copy_chunk(to, from, chunk.offset, chunk.is_definition))
            return false;
        chunk.offset = offset;
        cap->chunks[kept++] = chunk;
    }
    cap->count = kept;
    return true;
}

/* The new spool takes the old one's name, so that a recovery finds one or the other whole. */
static bool trim(struct cap *cap, struct spool *spool, uint64_t budget, bool is_last)
{
    char *path = xasprintf("%s.new", spool->path);
    struct spool trimmed;
    struct error ignored;

    if (!spool_create(&trimmed, path, spool->arena, &ignored)) {
        free(path);
        return false;
    }
    choose_kept(cap, budget);

    bool is_whole = (!cap->evicts || add_marks(cap, &trimmed)) && copy_kept(cap, spool, &trimmed) &&
                    (cap->evicts || !is_last || add_marks(cap, &trimmed));
    bool done = output_commit(path, -1, is_whole, spool->path, 0);
    int problem = errno;

    if (done) {
        struct spool old = *spool;

        *spool = trimmed;
        spool->path = old.path;
        old.path = trimmed.path;
        trimmed = old;
    }
    spool_close(&trimmed);
    free(path);
    errno = problem;
    return done;
}

static uint64_t trace_bytes(const struct spool *spool)
{
    return spool->bytes - spool->note_bytes;
}

bool cap_add(struct cap *cap, struct spool *spool, uint32_t ring, bool is_definition,
             const struct page *pages, size_t count)
{
    size_t step = max_u64(min_u64(cap->bytes / LEAST_CHUNKS / PAGE_BYTES, BATCH_PAGES), 1);

    for (size_t at = 0; at < count; at += step) {
        size_t some = min_u64(step, count - at);
        struct cap_chunk chunk = describe(cap, ring, pages + at, some);

        if (!cap->evicts && chunk.stream->lost) {
            count_removed(cap, &chunk);
            continue;
        }
        chunk.is_definition = is_definition;
        chunk.offset = spool->bytes;
        if (!spool_add(spool, ring, is_definition, pages + at, some))
            return false;
        chunk.bytes = spool->bytes - chunk.offset;
        *APPEND(cap->chunks, cap->count) = chunk;
        if (trace_bytes(spool) < cap->trimmed_bytes + cap->bytes ||
            trace_bytes(spool) < 2 * cap->bytes)
            continue;
        if (!trim(cap, spool, cap->bytes, false))
            return false;
        cap->trimmed_bytes = spool->bytes;
    }
    return true;
}

bool cap_is_reached(const struct cap *cap, const struct spool *spool)
{
    return cap->bytes && !cap->evicts && (cap->removed || trace_bytes(spool) >= cap->bytes);
}

bool cap_finish(struct cap *cap, struct spool *spool, uint64_t head_bytes)
{
    uint64_t fixed =
        head_bytes + cap->streams.count * STREAM_BYTES + block_sums_size(blocks_for(cap->bytes));

    return trim(cap, spool, cap->bytes - min_u64(fixed, cap->bytes), true);
}

void cap_free(struct cap *cap)
{
    free(cap->chunks);
    map_free(&cap->streams, free);
}
