// SPDX-License-Identifier: MIT
#include "tool/collect/image.h"

#include "util/alloc.h"

#include <stdlib.h>

/* A larger jump between two pages of one ring can only be damage. */
#define MAX_PAUSE_NS (1ull << 57)
#define MAX_EVENTS_WITHOUT_TIME (1u << 24)

struct page_entry {
    struct page *page;
    uint32_t records; /* the number of events */
    bool damaged;
};

static void grow(struct image *image, size_t pages)
{
    if (image->capacity - image->count >= pages)
        return;
    image->capacity = max_u64(2 * image->capacity, image->count + pages);
    image->pages = xrealloc(image->pages, image->capacity * sizeof *image->pages);
}

void image_reserve(struct image *image, size_t pages)
{
    grow(image, pages);
    if (pages)
        memset(image->pages + image->count, 0xff, pages * sizeof *image->pages);
}

struct page *image_add_page(struct image *image)
{
    grow(image, 1);
    return &image->pages[image->count++];
}

static void allocate_tables(struct arena *arena)
{
    if (arena->header)
        return;
    arena->header = xzalloc(sizeof *arena->header);
    arena->rings = xzalloc(ARENA_MAX_RINGS * sizeof *arena->rings);
    arena->channels = xzalloc(ARENA_MAX_CHANNELS * sizeof *arena->channels);
    arena->ring_slots = ARENA_MAX_RINGS;
    arena->channel_slots = ARENA_MAX_CHANNELS;
}

static void copy_part(void *to, size_t size, struct span from, size_t offset)
{
    if (offset < from.size)
        memcpy(to, (const char *)from.data + offset, min_u64(size, from.size - offset));
}

void image_take_tables(struct image *image, const void *header, size_t bytes)
{
    struct arena *arena = &image->arena;

    allocate_tables(arena);
    memcpy(arena->header, header, sizeof *arena->header);

    size_t offset = arena_rings_offset(arena->header);
    size_t rings = min_u64(arena->header->ring_slots, ARENA_MAX_RINGS) * sizeof(struct ring);

    copy_part(arena->rings, rings, (struct span){header, bytes}, offset);
    copy_part(arena->channels, arena_channels_used(arena) * sizeof(struct arena_channel),
              (struct span){header, bytes}, offset + rings);
}

static struct page_entry examine(struct page *page)
{
    struct page_entry entry = {.page = page};
    struct page_cursor cursor;
    struct record record;

    if (!page->trailer.sequence)
        return entry;
    for (page_cursor_start(&cursor, page); page_cursor_next(&cursor, &record);)
        entry.records += record_is_event(&record);
    /*
     * A damaged page is normally dropped. A page of formats keeps its start, since many events need
     * it.
     */
    entry.damaged = cursor.damaged || page->commit > PAGE_DATA_BYTES;
    if (entry.damaged && page->trailer.kind == RING_FORMATS && entry.records)
        page->commit = cursor.offset;
    return entry;
}

#define ORDER_BY(a, b) \
    if ((a) != (b))    \
    return (a) < (b) ? -1 : 1

/* Sorts by ring and sequence. Among copies of one page, the most complete comes first. */
static int by_place(const void *first, const void *second)
{
    const struct page_entry *a = first, *b = second;

    ORDER_BY(a->page->trailer.ring, b->page->trailer.ring);
    ORDER_BY(a->page->trailer.sequence, b->page->trailer.sequence);
    ORDER_BY(a->damaged, b->damaged);
    ORDER_BY(b->records, a->records);
    ORDER_BY(a->page->trailer.next, b->page->trailer.next);
    return 0;
}

/* Unused pages have no sequence, so only their `next` tells them apart. */
static bool is_copy(const struct page_trailer *a, const struct page_trailer *b)
{
    return a->ring == b->ring && a->sequence == b->sequence && (a->sequence || a->next == b->next);
}

static bool may_follow(const struct page_entry *earlier, const struct page_entry *later)
{
    const struct page *a = earlier->page, *b = later->page;
    uint64_t pause = b->timestamp - a->timestamp;
    uint64_t events = b->trailer.first_event - a->trailer.first_event;

    return a->trailer.kind == b->trailer.kind && pause < MAX_PAUSE_NS &&
           events >= earlier->records && events <= pause + MAX_EVENTS_WITHOUT_TIME &&
           b->trailer.sequence - a->trailer.sequence <= events + MAX_EVENTS_WITHOUT_TIME;
}

/* Where two neighbours disagree, a third page decides which of them is wrong. */
static bool fits(const struct page_entry *before, const struct page_entry *entry,
                 const struct page_entry *end)
{
    const struct page_entry *next = entry + 1;

    if (before && !may_follow(before, entry))
        return false;
    if (next == end || may_follow(entry, next))
        return true;
    return before ? !may_follow(before, next) : next + 1 == end || !may_follow(next, next + 1);
}

/*
 * Clears a ring's table entry unless its pages confirm it. In a dump of physical memory, the table
 * need not follow the header.
 */
static void check_table_entry(struct ring *ring, const struct page_entry *entry,
                              const struct page_entry *end)
{
    bool known = false;

    for (; entry < end && ring->pages >= 2; entry++)
        known |= entry->page->trailer.next == ring->page && entry->page->trailer.kind == ring->kind;
    if (!known || ring->channel > ARENA_MAX_CHANNELS)
        *ring = (struct ring){0};
}

/* The kind that most of the ring's pages have. The table entry breaks a tie. */
static enum ring_kind kind_of(const struct ring *ring, const struct page_entry *entry,
                              const struct page_entry *end)
{
    size_t votes[RING_FORMATS + 1] = {0};
    enum ring_kind kind = ring->pages && ring->kind <= RING_FORMATS ? ring->kind : RING_EVENTS;

    for (; entry < end; entry++)
        votes[entry->page->trailer.kind]++;
    for (enum ring_kind other = 0; other <= RING_FORMATS; other++)
        kind = votes[other] > votes[kind] ? other : kind;
    return kind;
}

/* A writer clears the sequence only of its oldest page, so a newer page without one is damaged. */
static bool has_lost_its_sequence(const struct page *page, const struct page_entry *oldest)
{
    return page->commit && page->trailer.first_event > oldest->page->trailer.first_event;
}

/* Links the undamaged pages of one ring into a circle. */
static void link_ring(struct image *image, const struct page_entry *entry,
                      const struct page_entry *end)
{
    struct ring *ring = &image->arena.rings[entry->page->trailer.ring];
    const struct page_entry *first = NULL, *last = NULL, *unnumbered = entry;
    enum ring_kind kind = kind_of(ring, entry, end);
    bool ends_in_damage = false;

    check_table_entry(ring, entry, end);
    ring->pages = 0;
    for (; entry < end; entry++) {
        const struct page_trailer *trailer = &entry->page->trailer;

        if (!trailer->sequence)
            continue;

        bool kept = trailer->kind == kind &&
                    (kind == RING_FORMATS || (!entry->damaged && fits(last, entry, end)));

        image->damaged_pages += entry->damaged || !kept;
        ends_in_damage = !kept;
        if (!kept)
            continue;
        ring->page = (uint32_t)(entry->page - image->pages);
        ring->pages++;
        if (last)
            last->page->trailer.next = ring->page;
        first = first ? first : entry;
        last = entry;
    }
    if (!last)
        return;
    last->page->trailer.next = (uint32_t)(first->page - image->pages);
    ring->kind = kind;
    for (; !unnumbered->page->trailer.sequence; unnumbered++) {
        image->damaged_pages += has_lost_its_sequence(unnumbered->page, first);
        ends_in_damage |= has_lost_its_sequence(unnumbered->page, last);
    }
    if (ends_in_damage)
        ring->offered = max_u64(ring->offered, last->page->trailer.first_event + last->records + 1);
}

/* Returns how many different pages there are. */
static size_t list_pages(struct image *image, struct page_entry *entries)
{
    size_t count = 0, kept = 0;

    for (struct page *page = image->pages; page < image->pages + image->count; page++)
        if (page->trailer.ring < ARENA_MAX_RINGS && page->trailer.kind <= RING_FORMATS)
            entries[count++] = examine(page);
    qsort(entries, count, sizeof *entries, by_place);
    for (size_t i = 0; i < count; i++)
        if (!kept || !is_copy(&entries[kept - 1].page->trailer, &entries[i].page->trailer))
            entries[kept++] = entries[i];
    return kept;
}

void image_finish(struct image *image)
{
    struct arena *arena = &image->arena;

    /* A pool must have at least one page. */
    *image_add_page(image) = (struct page){.trailer.ring = ARENA_MAX_RINGS};
    allocate_tables(arena);

    struct page_entry *entries = xzalloc(image->count * sizeof *entries);
    size_t count = list_pages(image, entries);
    uint32_t expected = arena->header->pages_in_rings, next_ring = 0;

    if (expected > count && expected <= arena->header->page_count)
        image->damaged_pages += expected - count;
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t ring = entries[first].page->trailer.ring;

        while (end < count && entries[end].page->trailer.ring == ring)
            end++;
        while (next_ring < ring)
            arena->rings[next_ring++].pages = 0;
        next_ring++;
        link_ring(image, entries + first, entries + end);
    }
    free(entries);
    arena->header->rings_used = next_ring;
    arena->pool = (struct page_pool){image->pages, (uint32_t)image->count};
}

void image_free(struct image *image)
{
    free(image->arena.header);
    free(image->arena.rings);
    free(image->arena.channels);
    free(image->pages);
    *image = (struct image){0};
}

void image_destroy(void *image)
{
    image_free(image);
    free(image);
}
