// SPDX-License-Identifier: MIT
#include "tool/collect/damage.h"

#include "shared/ring/reader.h"

/*
 * Atomics here are relaxed unless they say otherwise, because no other data is read through them.
 */

#define FROM_TO(first, end)                                                      \
    {                                                                            \
        offsetof(struct arena_header, first), offsetof(struct arena_header, end) \
    }

static const struct {
    size_t start, end;
} constant_parts[] = {
    FROM_TO(magic, on_full),
    FROM_TO(allocated, rings_used),
    FROM_TO(channel_slots, channels_used),
    {offsetof(struct arena_header, attached_tid), sizeof(struct arena_header)},
};

void damage_mend_header(struct arena_header *header, const struct arena_header *sound)
{
    for (size_t i = 0; i < COUNT_OF(constant_parts); i++) {
        size_t start = constant_parts[i].start, bytes = constant_parts[i].end - start;

        if (memcmp((char *)header + start, (const char *)sound + start, bytes) == 0)
            continue;
        memcpy((char *)header + start, (const char *)sound + start, bytes);
        __atomic_fetch_or(&header->flags, ARENA_SCRIBBLED, __ATOMIC_RELAXED);
    }
}

static bool is_in_a_ring(const struct arena *arena, const struct page *page)
{
    const struct page_trailer *trailer = &page->trailer;
    uint32_t index = trailer->ring, next = __atomic_load_n(&trailer->next, __ATOMIC_RELAXED);

    if (trailer->magic != PAGE_MAGIC || trailer->arena != arena->id ||
        index >= arena_rings_used(arena) || next >= arena->pool.count)
        return false;

    const struct ring *ring = &arena->rings[index];
    const struct page *newest =
        pool_page(&arena->pool, __atomic_load_n(&ring->page, __ATOMIC_RELAXED));

    return ring_is_ready(ring) && ring->kind == trailer->kind && newest->trailer.ring == index &&
           __atomic_load_n(&page->commit, __ATOMIC_RELAXED) <= PAGE_DATA_BYTES;
}

uint64_t damage_count_pages(const struct arena *arena)
{
    const struct arena_header *header = arena->header;

    /*
     * A program's own arena may be sparse, and reading a hole raises SIGBUS if shared memory is
     * full.
     */
    if (!arena->bytes || arena->lock < 0 || !header->allocated)
        return 0;

    /* Pairs with the release in count_pages_in_rings(), so a writer can only add to those found. */
    uint64_t expected = __atomic_load_n(&header->pages_in_rings, __ATOMIC_ACQUIRE), found = 0;
    uint64_t used = __atomic_load_n(&header->pages_used, __ATOMIC_RELAXED);

    if (expected > min_u64(used, arena->pool.count))
        return 1;
    for (uint64_t i = 0; i < min_u64(used, arena->pool.count); i++)
        found += is_in_a_ring(arena, &arena->pool.pages[i]);
    return expected - min_u64(found, expected) +
           !!(__atomic_load_n(&header->flags, __ATOMIC_RELAXED) & ARENA_SCRIBBLED);
}
