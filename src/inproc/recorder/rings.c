// SPDX-License-Identifier: MIT
#include "inproc/recorder/rings.h"

#include "inproc/recorder/collector_wait.h"
#include "inproc/recorder/notice.h"
#include "inproc/recorder/pool.h"
#include "inproc/recorder/sanitizer.h"
#include "shared/arena/flags.h"
#include "shared/arena/futex.h"
#include "shared/arena/liveness.h"
#include "shared/arena/override.h"
#include "shared/ring/reader.h"

#define UNANSWERED_ROUNDS 5 /* two would do: a round may have begun before the wake-up */
#define SMALL_RING_PAGES 16
#define DEFINITION_PAGES 64
#define SPARED_RINGS 64 /* a channel has this many before it reuses those of dead threads */

static void count_pages_in_rings(struct arena *arena, const struct ring_group *group,
                                 uint32_t pages)
{
    /* Pairs with the acquire in damage_count_pages(). The second count only guides a choice. */
    __atomic_fetch_add(&arena->header->pages_in_rings, pages, __ATOMIC_RELEASE);
    if (group->channel)
        __atomic_fetch_add(&group->channel->pages, pages, __ATOMIC_RELAXED);
}

static bool claim_new(struct arena *arena, const struct ring_group *group, uint64_t self,
                      struct ring_writer *writer)
{
    if (arena_rings_used(arena) == arena->ring_slots)
        return false;

    uint32_t first = pool_take(arena, group->channel, 2,
                               group->kind == RING_FORMATS ? FOR_FORMATS : FOR_NEW_RING);

    if (first == NO_PAGE)
        return false;

    /* Relaxed, like the rest: ring_create() publishes the ring. */
    uint32_t index = __atomic_fetch_add(&arena->header->rings_used, 1, __ATOMIC_RELAXED);
    struct page_trailer label = {.arena = arena->id, .ring = index, .kind = (uint16_t)group->kind};

    if (index >= arena->ring_slots)
        return false;
    __atomic_store_n(&arena->rings[index].owner, self, __ATOMIC_RELAXED);
    __atomic_store_n(&arena->rings[index].channel, group->slot, __ATOMIC_RELAXED);
    ring_create(&arena->rings[index], &arena->pool, first, &label);
    count_pages_in_rings(arena, group, 2);
    if (group->channel)
        __atomic_fetch_add(&group->channel->rings, 1, __ATOMIC_RELAXED);
    ring_adopt(writer, &arena->rings[index], &arena->pool);
    return true;
}

/* Relaxed: these loads only guide a choice. */
static uint64_t idle_since(const struct arena *arena, const struct ring *ring, uint64_t owner)
{
    const struct page *page =
        pool_page(&arena->pool, __atomic_load_n(&ring->page, __ATOMIC_RELAXED));

    return __atomic_load_n(owner ? &page->timestamp : &ring->released_at, __ATOMIC_RELAXED);
}

/* Takes the longest-idle ring among those whose writers had gone by the time `until`. */
static bool claim_abandoned(struct arena *arena, const struct ring_group *group,
                            bool from_any_channel, uint64_t until, uint64_t self,
                            struct ring_writer *writer)
{
    struct ring *oldest;
    uint64_t oldest_owner;

    do {
        uint64_t oldest_time = until, known_alive = self;

        oldest = NULL;
        for (uint32_t i = 0, count = arena_rings_used(arena); i < count; i++) {
            struct ring *ring = &arena->rings[i];

            if (!ring_is_ready(ring) || ring->kind != group->kind ||
                (!from_any_channel &&
                 __atomic_load_n(&ring->channel, __ATOMIC_RELAXED) != group->slot))
                continue;

            uint64_t owner = __atomic_load_n(&ring->owner, __ATOMIC_RELAXED);

            if (owner == known_alive || arena_owner_lives(owner, self)) {
                known_alive = owner;
            } else if (idle_since(arena, ring, owner) < oldest_time) {
                oldest = ring;
                oldest_time = idle_since(arena, ring, owner);
                oldest_owner = owner;
            }
        }
        if (!oldest)
            return false;
        /* The acquire pairs with the release in rings_give_back(). */
    } while (!__atomic_compare_exchange_n(&oldest->owner, &oldest_owner, self, false,
                                          __ATOMIC_ACQUIRE, __ATOMIC_RELAXED));
    tsan_acquire(oldest);
    __atomic_store_n(&oldest->channel, group->slot, __ATOMIC_RELAXED);
    ring_adopt(writer, oldest, &arena->pool);
    return true;
}

/* Where nothing is drained, a dead thread's ring is its only history. */
static bool spares_dead_threads(const struct arena *arena, const struct ring_group *group)
{
    if (group->kind != RING_EVENTS || arena_on_full(arena) != ON_FULL_OVERWRITE)
        return false;
    return pool_is_below(arena, FOR_DEAD_THREADS) &&
           (!group->channel ||
            __atomic_load_n(&group->channel->rings, __ATOMIC_RELAXED) < SPARED_RINGS);
}

bool rings_claim(struct arena *arena, const struct ring_group *group, uint64_t self,
                 struct ring_writer *writer)
{
    /* Relaxed: it only guides a choice. */
    uint64_t opened_at = __atomic_load_n(&group->opened_at, __ATOMIC_RELAXED);

    if (opened_at && claim_abandoned(arena, group, false, opened_at, self, writer))
        return true;
    if (spares_dead_threads(arena, group) && claim_new(arena, group, self, writer))
        return true;
    /* Another channel's ring is taken only where a launcher drains it first. */
    return claim_abandoned(arena, group, false, UINT64_MAX, self, writer) ||
           claim_new(arena, group, self, writer) ||
           (arena->header->allocated && arena_on_full(arena) != ON_FULL_OVERWRITE &&
            claim_abandoned(arena, group, true, UINT64_MAX, self, writer));
}

void rings_give_back(struct ring_writer *writer, uint64_t time)
{
    __atomic_store_n(&writer->ring->released_at, time, __ATOMIC_RELAXED);
    tsan_release(writer->ring);
    /* Pairs with the acquire in claim_abandoned(). */
    __atomic_store_n(&writer->ring->owner, 0, __ATOMIC_RELEASE);
}

void rings_give_back_closed(struct arena *arena, struct ring_writer *writers, uint32_t count)
{
    for (struct ring_writer *writer = writers; writer < writers + count; writer++) {
        /* Relaxed: only its writer changes it. */
        uint32_t slot =
            writer->page ? __atomic_load_n(&writer->ring->channel, __ATOMIC_RELAXED) : 0;

        if (!slot || slot > arena->channel_slots ||
            (arena_channel_state(&arena->channels[slot - 1]) != CHANNEL_CLOSED &&
             arena_channel_renamed_at(&arena->channels[slot - 1]) <= writer->time))
            continue;
        rings_give_back(writer, writer->time);
        *writer = (struct ring_writer){0};
    }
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
    /* Relaxed: futex_signal() publishes it, and drain_take_request() clears it. */
    if (!__atomic_exchange_n(&ring->urgent, 1, __ATOMIC_RELAXED))
        futex_signal(&arena->header->doorbell);
}

static enum pool_ceiling ceiling_for(const struct arena *arena, const struct ring_group *group,
                                     uint32_t pages, bool inherited)
{
    if (group->kind != RING_EVENTS)
        return group->kind == RING_FORMATS ? FOR_FORMATS : FOR_DEFINITIONS;
    if (!group->channel)
        return FOR_SMALL_RING;
    /* Each process starts a new page, so short-lived ones would fill the pool with empty pages. */
    if (inherited && arena_on_full(arena) == ON_FULL_OVERWRITE)
        return FOR_DEAD_PROCESSES;
    if (__atomic_load_n(&group->channel->pages, __ATOMIC_RELAXED) < group->page_limit)
        return FOR_FIRST_RING;
    return pages < SMALL_RING_PAGES ? FOR_SMALL_RING : FOR_LARGE_RING;
}

/* Whether all of the oldest page is from channels that had the slot before. */
static bool ends_in_earlier_channel(const struct ring_group *group,
                                    const struct ring_writer *writer)
{
    const struct page *oldest = pool_page(writer->pool, writer->page->trailer.next);

    return pool_page(writer->pool, oldest->trailer.next)->timestamp <
           arena_channel_renamed_at(group->channel);
}

static bool grow(struct arena *arena, const struct ring_group *group, struct ring_writer *writer,
                 uint32_t process)
{
    /* Relaxed: only this writer changes it. */
    uint32_t pages = __atomic_load_n(&writer->ring->pages, __ATOMIC_RELAXED);
    bool inherited =
        writer->page->trailer.owner.process != process || ends_in_earlier_channel(group, writer);

    if (group->kind == RING_EVENTS && pages >= group->page_limit)
        return false;

    uint32_t page =
        pool_take(arena, group->channel, 1, ceiling_for(arena, group, pages, inherited));

    if (page == NO_PAGE)
        return false;
    ring_grow(writer, page);
    count_pages_in_rings(arena, group, 1);
    return true;
}

/*
 * A collector that completes rounds but never drains this ring cannot parse it, so stop waiting. A
 * collector that is only slow, or stopped, completes no round.
 */
static void report_jammed_ring(struct arena *arena)
{
    arena_set_flag(arena->header, ARENA_SCRIBBLED);
    if (collector_wait_end_for_all(arena))
        notice("a stray write has damaged %s, so old events will be overwritten", arena->path);
}

static void wait_for_collector(struct arena *arena, struct ring_writer *writer)
{
    struct ring *ring = writer->ring;
    struct collector_wait wait = {0};
    unsigned unanswered = 0;
    bool timed_out = false;

    while (collector_wait_goes_on(&wait, arena)) {
        uint32_t seen = futex_read(&ring->drained), round = futex_read(&arena->header->rounds);

        if (ring_can_turn(writer))
            return;
        call_collector(arena, ring);
        /* If `urgent` was still set, call_collector() has not woken the collector. */
        if (timed_out)
            futex_signal(&arena->header->doorbell);
        futex_sleep(&ring->drained, seen, COLLECTOR_WAIT_STEP_NS);
        unanswered += futex_read(&arena->header->rounds) != round;
        timed_out = futex_read(&ring->drained) == seen;
        if (!timed_out)
            unanswered = 0;
        else if (unanswered >= UNANSWERED_ROUNDS)
            report_jammed_ring(arena);
    }
}

/* An attached collector (record --pid) leaves the definitions for the arena's next reader. */
bool rings_are_drained(const struct arena *arena, enum ring_kind kind)
{
    return arena_on_full(arena) != ON_FULL_OVERWRITE &&
           (kind == RING_EVENTS || (kind == RING_DEFINITIONS && arena->header->allocated));
}

uint32_t rings_definition_pages(const struct arena *arena)
{
    return (uint32_t)min_u64(DEFINITION_PAGES, arena->pool.count / 16);
}

/* A dead process's definitions are spared for as long as its threads' events are. */
static bool make_room_for_definitions(struct arena *arena, const struct ring_group *group,
                                      struct ring_writer *writer, uint32_t process)
{
    const struct page_trailer *next = &pool_page(writer->pool, writer->page->trailer.next)->trailer;
    bool is_stale = next->sequence < group->needed_from;

    if (ring_can_turn(writer) ||
        (is_stale && (next->owner.process == process || !pool_is_below(arena, FOR_DEAD_THREADS))))
        return true;
    /* In a full arena, overwrite the oldest definitions, unless the ring is very small. */
    return grow(arena, group, writer, process) || is_stale ||
           writer->ring->pages > rings_definition_pages(arena);
}

static void expire_override(struct arena *arena)
{
    if (override_expire_on_full(arena))
        notice("the collector has died, so the program's own settings hold again; for the trace, "
               "run: flyrec recover %s",
               arena->path);
}

bool rings_make_room(struct arena *arena, const struct ring_group *group,
                     struct ring_writer *writer, uint32_t process)
{
    expire_override(arena);

    struct ring *ring = writer->ring;
    bool drained = rings_are_drained(arena, group->kind);
    uint64_t backlog = writer->sequence - __atomic_load_n(&ring->consumed, __ATOMIC_RELAXED);

    if (!drained && group->kind == RING_DEFINITIONS)
        return make_room_for_definitions(arena, group, writer, process);
    if (drained && backlog > group->batch_pages)
        call_collector(arena, ring);
    /* Pages that an attached collector has read are still needed if the program crashes later. */
    bool grows_first = drained && arena_keeps_history(arena);

    if ((!grows_first && ring_can_turn(writer)) || grow(arena, group, writer, process) ||
        ring_can_turn(writer))
        return true;
    if (drained) {
        call_collector(arena, ring);
        wait_for_collector(arena, writer);
        expire_override(arena);
    }
    return ring_can_turn(writer) ||
           (group->kind == RING_EVENTS && arena_on_full(arena) == ON_FULL_OVERWRITE);
}
