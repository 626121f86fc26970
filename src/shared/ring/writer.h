// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The writing end of a ring. What to do when the ring is full is the caller's decision. */
#pragma once

#include "shared/ring/ring.h"

#define PREFETCH_DISTANCE 512
#define PREFETCH_STEP 64 /* a cache line */

struct ring_writer {
    struct page *page;
    uint32_t used; /* bytes of the page's data; PAGE_DATA_BYTES once it takes no more */
    uint64_t time; /* of the last record */
    uint64_t offered;
    uint64_t sequence;
    struct ring *ring;
    const struct page_pool *pool;
};

/* Makes a ring of the pool's pages `first` and `first + 1`; `label` gives arena, ring and kind. */
void ring_create(struct ring *ring, const struct page_pool *pool, uint32_t first,
                 const struct page_trailer *label);

/*
 * Makes a ring of all the pool's pages, each with `label` as its trailer. Unless the ring grows,
 * the page with sequence N has the index N modulo their count.
 */
void ring_create_whole(struct ring *ring, const struct page_pool *pool,
                       const struct page_trailer *label);

/* Takes over a new ring, or one whose writer left or died. The next record needs ring_turn(). */
void ring_adopt(struct ring_writer *writer, struct ring *ring, const struct page_pool *pool);

/* After ring_adopt(): appends to the last page, if its writer had the same process and name. */
void ring_resume(struct ring_writer *writer, const struct page_owner *owner);

/* Whether the next page is free, so that ring_turn() would overwrite nothing unread. */
bool ring_can_turn(const struct ring_writer *writer);

/* Adds the pool's page `index` to the circle, so that ring_can_turn() holds. */
void ring_grow(struct ring_writer *writer, uint32_t index);

/* Starts the next page, overwriting what it holds. The next record must have the same `time`. */
void ring_turn(struct ring_writer *writer, uint64_t time, const struct page_owner *owner);

/* Counts a dropped event. It closes the page, since a reader sees losses only between pages. */
void ring_drop(struct ring_writer *writer, uint64_t time);

/*
 * The reader's cache has the lines of a page, and the writer's next atomic operation would wait for
 * them. So each record fetches as many lines as it fills, a little ahead and within the same page.
 */
static inline void ring_prefetch(const struct page *page, uint32_t start, uint32_t size)
{
    for (uint32_t done = 0; done < size; done += PREFETCH_STEP)
        __builtin_prefetch((const char *)page + (start + done + PREFETCH_DISTANCE) % PAGE_BYTES, 1);
}

/*
 * Returns room for `size` bytes, a multiple of 4 up to RECORD_PAYLOAD_MAX, or NULL if the page has
 * none. A `time` before the last record's is raised to it.
 */
static inline void *ring_reserve(struct ring_writer *writer, uint64_t time, uint32_t size)
{
    uint64_t delta = time > writer->time ? time - writer->time : 0;
    bool extend = delta >> RECORD_DELTA_BITS;
    bool is_long = size > RECORD_SHORT_MAX;
    uint32_t end = writer->used + (extend ? 8 : 0) + (is_long ? 8 : 4) + size;

    if (__builtin_expect(end > PAGE_DATA_BYTES, 0))
        return NULL;

    uint32_t *word = (uint32_t *)(void *)(writer->page->data + writer->used);

    ring_prefetch(writer->page, writer->used, end - writer->used);
    writer->time += delta;
    writer->used = end;
    if (__builtin_expect(extend, 0)) {
        *word++ = RECORD_TIME_EXTEND | (uint32_t)delta << RECORD_TYPE_BITS;
        *word++ = (uint32_t)(delta >> RECORD_DELTA_BITS);
        delta = 0;
    }
    *word++ = (is_long ? RECORD_LONG : size / 4) | (uint32_t)delta << RECORD_TYPE_BITS;
    if (is_long)
        *word++ = size + 4;
    return word;
}

/* ring_reserve() for a `size` up to RECORD_SHORT_MAX. NULL also if the time delta does not fit. */
static inline void *ring_reserve_quickly(struct ring_writer *writer, uint64_t time, uint32_t size)
{
    uint64_t delta = time - writer->time;
    uint32_t start = writer->used, end = start + 4 + size;

    if (__builtin_expect(end > PAGE_DATA_BYTES, 0) ||
        __builtin_expect(delta >= 1u << RECORD_DELTA_BITS, 0))
        return NULL;

    uint32_t *word = (uint32_t *)(void *)(writer->page->data + start);

    ring_prefetch(writer->page, start, size < PREFETCH_STEP ? 1 : 2 * PREFETCH_STEP);
    writer->time = time;
    writer->used = end;
    *word = size / 4 | (uint32_t)delta << RECORD_TYPE_BITS;
    return word + 1;
}

/* Makes the reserved record visible and crash-proof. Call it directly only for RECORD_IS_PART. */
static inline void ring_publish(struct ring_writer *writer)
{
    /* Pairs with the acquire of `commit` in copy_page(). */
    __atomic_store_n(&writer->page->commit, writer->used, __ATOMIC_RELEASE);
}

/* Counts the reserved record as an event, and publishes it. */
static inline void ring_commit(struct ring_writer *writer)
{
    writer->offered++;
    ring_publish(writer);
}
