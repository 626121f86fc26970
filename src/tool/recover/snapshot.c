// SPDX-License-Identifier: MIT
#include "tool/recover/snapshot.h"

#include "shared/ring/reader.h"
#include "util/alloc.h"

#include <stdlib.h>

#define ATTEMPTS 8
#define SPARE_PAGES 64 /* for rings that grow meanwhile */

struct arena_copier {
    const struct arena *arena;
    struct image *image;
    uint32_t *circle; /* room for the indices of one ring's pages */
    uint64_t moment;
};

struct ring_turn {
    uint32_t pages, ring;
};

/* Removes the records after `moment`. Returns whether any is left. */
static bool cut(struct page *page, uint64_t moment)
{
    struct page_cursor cursor;
    struct record record;
    uint32_t end = 0;

    for (page_cursor_start(&cursor, page); page_cursor_next(&cursor, &record); end = cursor.offset)
        if (record.time > moment) {
            page->commit = end;
            break;
        }
    return page->commit != 0;
}

/* Copies from the newest page backwards, until it reaches a page that the writer has reused. */
static void copy_ring(struct arena_copier *copier, const struct ring *ring)
{
    const struct page_pool *pool = &copier->arena->pool;
    size_t count = ring_list_pages(ring, pool, copier->circle);
    uint64_t newer = UINT64_MAX;

    while (count-- > 0) {
        struct page *copy = image_add_page(copier->image);
        bool copied = ring_copy_page(pool_page(pool, copier->circle[count]), copy);
        uint64_t sequence = copied ? copy->trailer.sequence : 0;

        if (!copied || (newer != UINT64_MAX && sequence != newer - 1)) {
            copier->image->count--;
            if (newer != UINT64_MAX)
                return;
        } else {
            newer = sequence;
        }
    }
}

/* False if the ring has events from before the moment, and all were overwritten. */
static bool cut_ring(struct image *image, size_t first, size_t end, uint64_t moment)
{
    const struct page *oldest = first < end ? &image->pages[end - 1] : NULL;

    if (oldest && oldest->timestamp > moment && oldest->trailer.sequence > 1)
        return false;
    for (struct page *page = image->pages + first; page < image->pages + end; page++)
        if (!cut(page, moment))
            page->trailer.sequence = 0;
    return true;
}

static int smallest_first(const void *first, const void *second)
{
    const struct ring_turn *a = first, *b = second;

    return (a->pages > b->pages) - (a->pages < b->pages);
}

/*
 * Small rings wrap soonest, so they are copied first. All other work waits until the copying is
 * over.
 */
static bool copy_events(struct arena_copier *copier)
{
    const struct arena *arena = copier->arena;
    struct ring_turn *turns = xzalloc(arena->ring_slots * sizeof *turns);
    size_t *ends = xzalloc((arena->ring_slots + 1) * sizeof *ends);
    uint32_t count = arena_rings_used(arena);
    bool in_time = true;

    /* Relaxed: it only guides the order. */
    for (uint32_t i = 0; i < count; i++)
        turns[i] = (struct ring_turn){__atomic_load_n(&arena->rings[i].pages, __ATOMIC_RELAXED), i};
    qsort(turns, count, sizeof *turns, smallest_first);
    copier->moment = clock_ns(TRACE_CLOCK);
    for (; count < arena_rings_used(arena); count++)
        turns[count].ring = count;
    for (uint32_t i = 0; i < count; i++) {
        const struct ring *ring = &arena->rings[turns[i].ring];

        if (ring_is_ready(ring) && ring->kind == RING_EVENTS)
            copy_ring(copier, ring);
        ends[i + 1] = copier->image->count;
    }
    for (uint32_t i = 0; i < count; i++)
        in_time &= cut_ring(copier->image, ends[i], ends[i + 1], copier->moment);
    free(turns);
    free(ends);
    return in_time;
}

/* Definitions and formats are copied last, so that they cover all the copied events. */
static void copy_the_rest(struct arena_copier *copier)
{
    const struct arena *arena = copier->arena;
    struct arena *copy = &copier->image->arena;

    for (uint32_t i = 0, count = arena_rings_used(arena); i < count; i++)
        if (ring_is_ready(&arena->rings[i]) && arena->rings[i].kind != RING_EVENTS)
            copy_ring(copier, &arena->rings[i]);
    image_take_tables(copier->image, arena->header,
                      (size_t)((char *)arena->pool.pages - (char *)arena->header));
    /* Pages that were deliberately left out must not count as missing. */
    copy->header->pages_in_rings = 0;
    for (uint32_t i = 0; i < copy->ring_slots; i++)
        if (copy->rings[i].dropped_at > copier->moment)
            copy->rings[i].offered = 0;
}

bool snapshot_take(struct image *image, const struct arena *arena)
{
    struct arena_copier copier = {
        .arena = arena, .image = image, .circle = xzalloc(arena->pool.count * sizeof(uint32_t))};
    bool in_time = false;

    *image = (struct image){.arena.id = arena->id};
    image_reserve(image, min_u64(arena->header->pages_used, arena->pool.count) + SPARE_PAGES);
    for (int attempt = 0; attempt < ATTEMPTS && !in_time; attempt++) {
        image->count = 0;
        in_time = copy_events(&copier);
    }
    copy_the_rest(&copier);
    image_finish(image);
    free(copier.circle);
    return in_time;
}
