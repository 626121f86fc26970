// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "shared/ring/reader.h"

#define NO_SEQUENCE (~0ull)
#define COPY_PIECE 160
_Static_assert(PAGE_DATA_BYTES % COPY_PIECE == 0, "pieces fill a page");

static uint64_t sequence_of(const struct ring_reader *reader, uint32_t index)
{
    /* Pairs with the release in ring_turn(). */
    return __atomic_load_n(&pool_page(reader->pool, index)->trailer.sequence, __ATOMIC_ACQUIRE);
}

static uint32_t successor(const struct ring_reader *reader, uint32_t index)
{
    /* Pairs with the release in ring_grow(). */
    return __atomic_load_n(&pool_page(reader->pool, index)->trailer.next, __ATOMIC_ACQUIRE);
}

bool ring_is_ready(const struct ring *ring)
{
    /* Pairs with the release in make_ready(). */
    return __atomic_load_n(&ring->pages, __ATOMIC_ACQUIRE) != 0;
}

size_t ring_list_pages(const struct ring *ring, const struct page_pool *pool, uint32_t *circle)
{
    const struct ring_reader reader = {.pool = pool};
    /* Relaxed: `page` may lag behind the writer, so the sequence numbers are checked below. */
    uint32_t newest = __atomic_load_n(&ring->page, __ATOMIC_RELAXED), index;
    size_t count = 0;

    if (sequence_of(&reader, successor(&reader, newest)) > sequence_of(&reader, newest))
        newest = successor(&reader, newest);
    index = newest;
    do
        circle[count++] = index = successor(&reader, index);
    while (index != newest && count < pool->count);
    return count;
}

void ring_reader_start(struct ring_reader *reader, struct ring *ring, const struct page_pool *pool)
{
    *reader = (struct ring_reader){
        .ring = ring,
        .pool = pool,
        .page = __atomic_load_n(&ring->page, __ATOMIC_RELAXED),
        .position.sequence = 1,
    };
}

/* Moves to the oldest page not yet read. Returns false if there is none. */
static bool seek(struct ring_reader *reader)
{
    struct ring_position *position = &reader->position;
    uint64_t oldest = NO_SEQUENCE;

    if (sequence_of(reader, reader->page) == position->sequence)
        return true;

    uint32_t start = __atomic_load_n(&reader->ring->page, __ATOMIC_RELAXED);
    uint32_t index = start;

    for (uint32_t step = 0; step < reader->pool->count; step++) {
        uint64_t sequence = sequence_of(reader, index);

        if (sequence >= position->sequence && sequence < oldest) {
            oldest = sequence;
            reader->page = index;
        }
        index = successor(reader, index);
        if (index == start)
            break;
    }
    if (oldest == NO_SEQUENCE)
        return false;
    if (oldest != position->sequence) {
        position->offset = 0;
        reader->after_gap = true;
    }
    position->sequence = oldest;
    return true;
}

/* Copies no data if it has only the `known` bytes. False if the page was reused meanwhile. */
static bool copy_page(const struct page *page, uint64_t sequence, uint64_t known, struct page *out)
{
    /* Pairs with the release in ring_publish(). */
    uint64_t commit = __atomic_load_n(&page->commit, __ATOMIC_ACQUIRE);
    uint64_t length = commit <= PAGE_DATA_BYTES ? commit : 0;

    out->timestamp = page->timestamp;
    out->commit = length;
    if (length <= known)
        out->commit = 0;
    /* Copy in pieces: memcpy's instruction for a whole page is slow on some processors. */
    for (uint64_t at = 0; at < out->commit; at += COPY_PIECE)
        __builtin_memcpy(out->data + at, page->data + at, COPY_PIECE);
    out->trailer = page->trailer;
    /* Pairs with the fence in ring_turn(). */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return __atomic_load_n(&page->trailer.sequence, __ATOMIC_RELAXED) == sequence;
}

bool ring_copy_page(const struct page *page, struct page *out)
{
    /* Pairs with the release in ring_turn(). */
    uint64_t sequence = __atomic_load_n(&page->trailer.sequence, __ATOMIC_ACQUIRE);

    return sequence && copy_page(page, sequence, 0, out);
}

/* Reduces a copied page to its valid records that are not yet read. False if none is left. */
static bool keep_new_records(struct ring_reader *reader, struct page *page)
{
    struct ring_position *position = &reader->position;
    struct page_cursor cursor;
    struct record record, first = {0};
    uint64_t records = 0, orphans = 0, kept = 0, lost = 0, last_time = 0;
    bool refused = false;
    uint32_t end = 0;

    page_cursor_start(&cursor, page);
    while (page_cursor_next(&cursor, &record)) {
        records += record_is_event(&record);
        if (refused || record.offset < position->offset)
            continue;
        if (reader->after_gap && (record_flags(&record) & RECORD_CONTINUES)) {
            orphans += record_is_event(&record);
            continue;
        }
        reader->after_gap = false;
        refused = reader->accept && !reader->accept(reader->context, &record);
        if (refused)
            continue;
        if (!end)
            first = record;

        uint32_t more = reader->accept_many ? reader->accept_many(reader->context, &cursor) : 0;

        records += more;
        kept += more + record_is_event(&record);
        end = cursor.offset;
        last_time = cursor.time;
    }
    if (cursor.offset || cursor.damaged)
        reader->events_seen = page->trailer.first_event + records + cursor.damaged;
    if (!end)
        return false;
    if (position->offset == 0 && page->trailer.first_event - position->events < IMPLAUSIBLE_EVENTS)
        lost = page->trailer.first_event + orphans - position->events;

    /* The first record takes the page's time, which may not run backwards. */
    page->timestamp = first.time > position->time ? first.time : position->time;
    if (first.offset)
        __builtin_memmove(page->data, page->data + first.offset, end - first.offset);
    page->data[0] &= (1u << RECORD_TYPE_BITS) - 1;
    page->data[1] = page->data[2] = page->data[3] = 0;
    page_seal(page, end - first.offset, lost);
    page->trailer.first_event = position->events + lost;

    page->trailer.version = PAGE_VERSION;
    page->trailer.magic = PAGE_MAGIC;

    position->events += lost + kept;
    position->time = page->timestamp + (last_time - first.time);
    position->offset = end;
    return true;
}

bool ring_read(struct ring_reader *reader, enum ring_reach reach, struct page *out)
{
    /* Bounded, so that neither damage nor a writer that keeps lapping us can hold us here. */
    for (uint32_t tries = 0; tries < reader->pool->count && seek(reader); tries++) {
        uint32_t next = successor(reader, reader->page);
        /* Read before the commit length: only then is that length final. */
        bool closed = sequence_of(reader, next) > reader->position.sequence;

        if (!closed && reach == RING_CLOSED_PAGES)
            return false;
        if (!copy_page(pool_page(reader->pool, reader->page), reader->position.sequence,
                       reader->position.offset, out))
            continue;

        bool found = keep_new_records(reader, out);

        if (closed) {
            reader->page = next;
            reader->position.sequence++;
            reader->position.offset = 0;
        }
        out->trailer.next = (uint32_t)reader->position.offset;
        if (found || !closed)
            return found;
    }
    return false;
}

uint64_t ring_pages_waiting(const struct ring_reader *reader)
{
    /* Relaxed: if `page` lags behind the writer, the number is only a little low. */
    return sequence_of(reader, __atomic_load_n(&reader->ring->page, __ATOMIC_RELAXED)) -
           reader->position.sequence;
}

void ring_release(struct ring_reader *reader)
{
    /* Pairs with the acquire in ring_can_turn(). */
    __atomic_store_n(&reader->ring->consumed, reader->position.sequence - 1, __ATOMIC_RELEASE);
}

uint64_t ring_lost_at_end(const struct ring_reader *reader)
{
    /* Pairs with the release in ring_drop(). */
    uint64_t offered = __atomic_load_n(&reader->ring->offered, __ATOMIC_ACQUIRE);
    uint64_t lost =
        (offered > reader->events_seen ? offered : reader->events_seen) - reader->position.events;

    return lost < IMPLAUSIBLE_EVENTS ? lost : 0;
}
