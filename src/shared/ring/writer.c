// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "shared/ring/writer.h"

static struct page *next_page(const struct ring_writer *writer)
{
    return pool_page(writer->pool, writer->page->trailer.next);
}

static void label_page(struct page *page, const struct page_trailer *label, uint32_t next)
{
    page->trailer = (struct page_trailer){
        .arena = label->arena,
        .ring = label->ring,
        .next = next,
        .kind = label->kind,
        .version = PAGE_VERSION,
        .magic = PAGE_MAGIC,
    };
}

static void make_ready(struct ring *ring, uint32_t first, uint32_t pages, enum ring_kind kind)
{
    __atomic_store_n(&ring->page, first, __ATOMIC_RELAXED);
    ring->kind = kind;
    /* Pairs with the acquire in ring_is_ready(). */
    __atomic_store_n(&ring->pages, pages, __ATOMIC_RELEASE);
}

void ring_create(struct ring *ring, const struct page_pool *pool, uint32_t first,
                 const struct page_trailer *label)
{
    label_page(pool_page(pool, first), label, first + 1);
    label_page(pool_page(pool, first + 1), label, first);
    make_ready(ring, first, 2, label->kind);
}

void ring_create_whole(struct ring *ring, const struct page_pool *pool,
                       const struct page_trailer *label)
{
    for (uint32_t index = 0; index < pool->count; index++) {
        pool->pages[index].trailer = *label;
        pool->pages[index].trailer.next = (index + 1) % pool->count;
    }
    make_ready(ring, 0, pool->count, label->kind);
}

void ring_adopt(struct ring_writer *writer, struct ring *ring, const struct page_pool *pool)
{
    struct page_cursor cursor;
    struct record record;

    *writer = (struct ring_writer){
        .page = pool_page(pool, ring->page),
        .used = PAGE_DATA_BYTES,
        .ring = ring,
        .pool = pool,
    };
    /* The last writer may have died between starting a page and updating `ring->page`. */
    if (next_page(writer)->trailer.sequence > writer->page->trailer.sequence)
        writer->page = next_page(writer);
    writer->sequence = writer->page->trailer.sequence;
    writer->offered = writer->page->trailer.first_event;
    page_cursor_start(&cursor, writer->page);
    while (page_cursor_next(&cursor, &record))
        writer->offered += record_is_event(&record);
    writer->time = cursor.time;
    if (ring->offered > writer->offered)
        writer->offered = ring->offered;
}

void ring_resume(struct ring_writer *writer, const struct page_owner *owner)
{
    struct page *page = writer->page;
    struct page_owner *last = &page->trailer.owner;
    bool ends_in_drops = writer->ring->offered == writer->offered;

    if (!writer->sequence || ends_in_drops || page->commit > PAGE_DATA_BYTES || page->commit % 4 ||
        last->process != owner->process ||
        __builtin_memcmp(last->name, owner->name, sizeof last->name) != 0)
        return;
    /* Published by the release in ring_publish(). */
    last->tid = 0;
    writer->used = (uint32_t)page->commit;
}

bool ring_can_turn(const struct ring_writer *writer)
{
    /* Pairs with the release in ring_release(). */
    return next_page(writer)->trailer.sequence <=
           __atomic_load_n(&writer->ring->consumed, __ATOMIC_ACQUIRE);
}

void ring_grow(struct ring_writer *writer, uint32_t index)
{
    struct page_trailer *current = &writer->page->trailer;

    label_page(pool_page(writer->pool, index), current, current->next);
    /* Pairs with the acquire in successor(). */
    __atomic_store_n(&current->next, index, __ATOMIC_RELEASE);
    __atomic_fetch_add(&writer->ring->pages, 1, __ATOMIC_RELAXED);
}

void ring_turn(struct ring_writer *writer, uint64_t time, const struct page_owner *owner)
{
    struct page *page = next_page(writer);

    if (time > writer->time)
        writer->time = time;
    /* The fence pairs with the one in copy_page(): a reader of the old contents sees this 0. */
    __atomic_store_n(&page->trailer.sequence, 0, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    __atomic_store_n(&page->commit, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&page->timestamp, writer->time, __ATOMIC_RELAXED);
    page->trailer.first_event = writer->offered;
    page->trailer.owner = *owner;
    /* Pairs with the acquire in sequence_of(). */
    __atomic_store_n(&page->trailer.sequence, ++writer->sequence, __ATOMIC_RELEASE);
    __atomic_store_n(&writer->ring->page, (uint32_t)(page - writer->pool->pages), __ATOMIC_RELAXED);
    writer->page = page;
    writer->used = 0;

    /* What ring_prefetch() leaves out of the page after this one. */
    const struct page *next = next_page(writer);

    __builtin_prefetch(&next->trailer.sequence, 1);
    __builtin_prefetch(&next->trailer.next, 1);
    for (uint32_t offset = 0; offset < PREFETCH_DISTANCE; offset += PREFETCH_STEP)
        __builtin_prefetch((const char *)next + offset, 1);
}

void ring_drop(struct ring_writer *writer, uint64_t time)
{
    writer->used = PAGE_DATA_BYTES;
    __atomic_store_n(&writer->ring->dropped_at, time, __ATOMIC_RELAXED);
    /* Pairs with the acquire in ring_lost_at_end(). */
    __atomic_store_n(&writer->ring->offered, ++writer->offered, __ATOMIC_RELEASE);
}
