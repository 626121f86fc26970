// SPDX-License-Identifier: MIT
#include "recorder/rings.h"

#include "arena/futex.h"
#include "recorder/notice.h"
#include "ring/reader.h"

#define NO_PAGE UINT32_MAX
#define COLLECTOR_CHECK_NS (100 * NS_PER_MS)

static enum on_full policy(const struct arena *arena)
{
    /* Relaxed: it guards no data. */
    return __atomic_load_n(&arena->header->on_full, __ATOMIC_RELAXED);
}

/* Takes `count` pages, as long as no more than `limit` are then in use. */
static uint32_t take_pages(struct arena *arena, uint32_t count, uint32_t limit)
{
    uint32_t *used = &arena->header->pages_used;
    uint32_t first = __atomic_load_n(used, __ATOMIC_RELAXED);

    /* Relaxed: the pages are published through the ring that they join. */
    do {
        if (first > limit || limit - first < count)
            return NO_PAGE;
    } while (!__atomic_compare_exchange_n(used, &first, first + count, true, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED));
    if (arena_populate(arena, &arena->pool.pages[first], (size_t)count * PAGE_BYTES))
        return first;
    /* The file system is full: close the pool, so that nobody asks again. */
    __atomic_store_n(used, arena->pool.count, __ATOMIC_RELAXED);
    return NO_PAGE;
}

static bool claim_new(struct arena *arena, enum ring_kind kind, uint64_t self,
                      struct ring_writer *writer)
{
    if (arena_rings_used(arena) == arena->ring_slots)
        return false;

    uint32_t first = take_pages(arena, 2, arena->pool.count);

    if (first == NO_PAGE)
        return false;

    uint32_t index = __atomic_fetch_add(&arena->header->rings_used, 1, __ATOMIC_RELAXED);
    struct page_trailer label = {.arena = arena->id, .ring = index, .kind = (uint16_t)kind};

    if (index >= arena->ring_slots)
        return false;
    __atomic_store_n(&arena->rings[index].owner, self, __ATOMIC_RELAXED);
    ring_create(&arena->rings[index], &arena->pool, first, &label);
    ring_adopt(writer, &arena->rings[index], &arena->pool);
    return true;
}

/* Of the rings whose writers have gone, takes the one that has been still for longest. */
static struct ring *abandoned_ring(struct arena *arena, enum ring_kind kind, uint64_t self)
{
    for (;;) {
        struct ring *oldest = NULL;
        uint64_t oldest_time = UINT64_MAX, oldest_owner = 0, known_alive = self;

        for (uint32_t i = 0, count = arena_rings_used(arena); i < count; i++) {
            struct ring *ring = &arena->rings[i];

            if (!ring_is_ready(ring) || ring->kind != kind)
                continue;

            uint64_t owner = __atomic_load_n(&ring->owner, __ATOMIC_RELAXED);

            if (owner == known_alive || arena_owner_lives(owner, self)) {
                known_alive = owner;
                continue;
            }

            uint64_t time = owner ? pool_page(&arena->pool, ring->page)->timestamp
                                  : __atomic_load_n(&ring->released_at, __ATOMIC_RELAXED);

            if (time < oldest_time) {
                oldest = ring;
                oldest_time = time;
                oldest_owner = owner;
            }
        }
        /* The acquire pairs with the release in rings_give_back(). */
        if (!oldest || __atomic_compare_exchange_n(&oldest->owner, &oldest_owner, self, false,
                                                   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return oldest;
    }
}

bool rings_claim(struct arena *arena, enum ring_kind kind, uint64_t self,
                 struct ring_writer *writer)
{
    /* Where nothing is drained, a dead thread's ring is its only history: take it last. */
    if (kind == RING_EVENTS && policy(arena) == ON_FULL_OVERWRITE &&
        __atomic_load_n(&arena->header->pages_used, __ATOMIC_RELAXED) < arena->pool.count / 4 * 3 &&
        claim_new(arena, kind, self, writer))
        return true;

    struct ring *ring = abandoned_ring(arena, kind, self);

    if (!ring)
        return claim_new(arena, kind, self, writer);
    ring_adopt(writer, ring, &arena->pool);
    return true;
}

void rings_give_back(struct ring_writer *writer, uint64_t time)
{
    __atomic_store_n(&writer->ring->released_at, time, __ATOMIC_RELAXED);
    /* Pairs with the acquire in abandoned_ring(). */
    __atomic_store_n(&writer->ring->owner, 0, __ATOMIC_RELEASE);
}

void rings_give_back_stale(struct arena *arena, uint64_t self)
{
    for (uint32_t i = 0, count = arena_rings_used(arena); i < count; i++) {
        uint64_t owner = self;

        /* Relaxed: the exec has ordered everything that the old writer did. */
        __atomic_compare_exchange_n(&arena->rings[i].owner, &owner, 0, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
    }
}

static void call_collector(struct arena *arena, struct ring *ring)
{
    /* Relaxed: futex_signal() publishes it, and drain_take_call() clears it. */
    if (!__atomic_exchange_n(&ring->urgent, 1, __ATOMIC_RELAXED))
        futex_signal(&arena->header->doorbell);
}

/* Events leave half of the pool to later threads and to definitions. */
static bool grow(struct arena *arena, struct ring_writer *writer)
{
    bool events = writer->ring->kind == RING_EVENTS;

    if (events && writer->ring->pages >= arena->header->ring_page_limit)
        return false;

    uint32_t page = take_pages(arena, 1, events ? arena->pool.count / 2 : arena->pool.count);

    if (page != NO_PAGE)
        ring_grow(writer, page);
    return page != NO_PAGE;
}

static void wait_for_collector(struct arena *arena, struct ring_writer *writer)
{
    struct ring *ring = writer->ring;

    while (policy(arena) == ON_FULL_WAIT) {
        uint32_t seen = futex_read(&ring->drained);

        if (ring_can_turn(writer))
            return;
        call_collector(arena, ring);
        futex_sleep(&ring->drained, seen, COLLECTOR_CHECK_NS);
        if (futex_read(&ring->drained) == seen && !arena_has_collector(arena) &&
            __atomic_exchange_n(&arena->header->on_full, ON_FULL_OVERWRITE, __ATOMIC_RELAXED) ==
                ON_FULL_WAIT)
            notice("the collector has died, so old events will be overwritten; for the trace, run: "
                   "flyrec recover %s",
                   arena->path);
    }
}

bool rings_make_room(struct arena *arena, struct ring_writer *writer)
{
    struct ring *ring = writer->ring;
    bool drained = ring->kind != RING_FORMATS && policy(arena) != ON_FULL_OVERWRITE;
    uint64_t backlog = writer->sequence - __atomic_load_n(&ring->consumed, __ATOMIC_RELAXED);

    if (drained && backlog > min_u64(BATCH_PAGES, arena->header->ring_page_limit / 2))
        call_collector(arena, ring);
    if (ring_can_turn(writer) || grow(arena, writer))
        return true;
    if (drained) {
        call_collector(arena, ring);
        wait_for_collector(arena, writer);
    }
    return ring_can_turn(writer) ||
           (ring->kind == RING_EVENTS && policy(arena) == ON_FULL_OVERWRITE);
}
