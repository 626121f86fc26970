// SPDX-License-Identifier: MIT
#include "inproc/tracer/triggers/in_flight.h"

#include "inproc/recorder/process.h"
#include "inproc/recorder/recorder.h"
#include "inproc/recorder/redirect.h"
#include "inproc/tracer/objects/entry_map.h"
#include "inproc/tracer/session.h"

#include <stdlib.h>
#include <sys/queue.h>

#define ROOM sizeof((struct scoreboard_slot){0}.records)
/* With these limits, a launch event without its arguments always fits a slot. */
#define NAME_BYTES 160
#define MAX_WAITS 16
#define MAX_SPARE 1024

struct in_flight {
    struct map_entry entry;
    TAILQ_ENTRY(in_flight) link;  /* while it has no slot */
    struct scoreboard_slot *slot; /* or NULL */
    uint32_t site;
    bool is_host_event, is_awaited;
    _Alignas(8) struct saved_events saved;
    uint8_t records[ROOM];
};

/* Under the session lock. */
static struct entry_map by_id;
static TAILQ_HEAD(, in_flight) without_slot = TAILQ_HEAD_INITIALIZER(without_slot);
static size_t next_slot;
/* A free list, since malloc and free would be on different threads. */
static struct map_entry *spare;
static size_t spare_count;

static struct in_flight *take_spare(void)
{
    struct map_entry *entry = spare;

    if (!entry)
        return malloc(sizeof(struct in_flight));
    spare = entry->next;
    spare_count--;
    return (struct in_flight *)entry;
}

static void give_back(struct in_flight *listed)
{
    if (spare_count == MAX_SPARE) {
        free(listed);
        return;
    }
    listed->entry.next = spare;
    spare = &listed->entry;
    spare_count++;
}

static struct scoreboard_slot *claim_slot(struct scoreboard *scoreboard)
{
    /* These loads are relaxed, since they only guide the search. */
    if (__atomic_load_n(&scoreboard->slots_used, __ATOMIC_RELAXED) >= SCOREBOARD_SLOTS)
        return NULL;
    for (size_t tries = 0; tries < SCOREBOARD_SLOTS; tries++) {
        struct scoreboard_slot *slot = &scoreboard->slots[next_slot++ % SCOREBOARD_SLOTS];

        /* Pairs with the release in scoreboard_free_slot(). */
        if (!__atomic_load_n(&slot->owner, __ATOMIC_RELAXED) &&
            __atomic_compare_exchange_n(&slot->owner, &(uint64_t){0}, process_self(), false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            __atomic_fetch_add(&scoreboard->slots_used, 1, __ATOMIC_RELAXED);
            return slot;
        }
    }
    return NULL;
}

static void give_out_slots(void)
{
    for (struct in_flight *oldest; (oldest = TAILQ_FIRST(&without_slot)) &&
                                   (oldest->slot = claim_slot(session_scoreboard));) {
        TAILQ_REMOVE(&without_slot, oldest, link);
        /* The fence and the release pair with those in scoreboard_read_slot(). */
        __atomic_thread_fence(__ATOMIC_RELEASE);
        oldest->slot->saved = oldest->saved;
        memcpy(oldest->slot->records, oldest->records, oldest->saved.bytes);
        __atomic_store_n(&oldest->slot->id, oldest->entry.key, __ATOMIC_RELEASE);
    }
}

static void list(uint64_t id, uint32_t site, struct span waits, struct event_type *type,
                 uint64_t time, const void *event)
{
    struct redirect redirect;
    struct in_flight made;

    memset(&made, 0, offsetof(struct in_flight, records));
    made.entry.key = id;
    made.site = site;
    made.is_host_event = type == &create_schema;
    redirect_begin(&redirect, &made.saved, ROOM);
    record_event(type, time, event);
    redirect_end(&redirect);
    session_lock();
    for (size_t i = 0; i < waits.size / sizeof id; i++) {
        struct in_flight *awaited =
            (struct in_flight *)entry_map_find(&by_id, ((const uint64_t *)waits.data)[i]);

        if (awaited)
            awaited->is_awaited = true;
    }

    struct in_flight *listed = take_spare();

    if (listed) {
        memcpy(listed, &made, offsetof(struct in_flight, records) + made.saved.bytes);
        if (entry_map_add(&by_id, &listed->entry))
            TAILQ_INSERT_TAIL(&without_slot, listed, link);
        else
            give_back(listed);
    }
    give_out_slots();
    session_unlock();
}

static void shorten_launch(struct launch_event *launch, char name[static NAME_BYTES])
{
    if (launch->kernel.size > NAME_BYTES) {
        memcpy(mempcpy(name, launch->kernel.data, NAME_BYTES - sizeof "..."), "...", sizeof "...");
        launch->kernel = string_span(name);
    }
    if (payload_size(launch_schema.fixed_size, event_spans(&launch_schema, launch),
                     launch_schema.span_count) > ROOM - sizeof(struct saved_event))
        launch->arguments = launch->pointers = string_span(NULL);
}

void in_flight_add(struct event_type *type, uint64_t time, const void *event)
{
    static const int64_t unknown = OBJECT_UNKNOWN;
    /* All three begin with the same fields. */
    union {
        struct launch_event launch;
        struct transfer_event transfer;
        struct command_event other;
    } copy;
    char name[NAME_BYTES];

    memcpy(&copy, event, type->spans_offset + type->span_count * sizeof(struct span));
    /* Relaxed, as in hang_watch_is_certain(): it guards no data. */
    if (type == &launch_schema && (copy.other.flags & (COMMAND_UNWATCHED | COMMAND_IN_BATCH |
                                                       COMMAND_INTO_GRAPH)) == COMMAND_UNWATCHED)
        __atomic_store_n(&session_scoreboard->has_unwatched_launches, true, __ATOMIC_RELAXED);
    if ((copy.other.flags & (COMMAND_UNWATCHED | COMMAND_IN_BATCH | COMMAND_INTO_GRAPH)) ||
        (type == &command_schema && copy.other.kind == COMMAND_HOST_WAIT))
        return;

    struct span *kept = type == &launch_schema     ? &copy.launch.waits
                        : type == &transfer_schema ? &copy.transfer.waits
                                                   : &copy.other.waits;
    struct span waits = *kept;

    if (waits.size > MAX_WAITS * sizeof unknown)
        *kept = (struct span){&unknown, sizeof unknown};
    if (type == &launch_schema)
        shorten_launch(&copy.launch, name);
    list(copy.other.command, copy.other.site, waits, type, time, &copy);
}

void in_flight_add_host_event(uint64_t id)
{
    list(id, 0, string_span(NULL), &create_schema, clock_now(),
         &(struct create_event){.object = (int64_t)id, .kind = KIND_EVENT});
}

void in_flight_remove(uint64_t id)
{
    session_lock();

    struct in_flight *listed = (struct in_flight *)entry_map_remove(&by_id, id);

    if (listed && listed->slot) {
        /* Reuse the lowest free slots, so that they stay in the cache. */
        next_slot = min_u64(next_slot, (size_t)(listed->slot - session_scoreboard->slots));
        scoreboard_free_slot(session_scoreboard, listed->slot);
        give_out_slots();
    } else if (listed) {
        TAILQ_REMOVE(&without_slot, listed, link);
        /* Relaxed: only the number matters. */
        __atomic_fetch_add(&session_scoreboard->unlisted_ends, 1, __ATOMIC_RELAXED);
    }
    if (listed)
        give_back(listed);
    session_unlock();
}

void in_flight_abandon_host_event(uint64_t id)
{
    session_lock();

    const struct in_flight *listed = (struct in_flight *)entry_map_find(&by_id, id);
    bool is_idle = listed && listed->is_host_event && !listed->is_awaited;

    session_unlock();
    if (is_idle)
        in_flight_remove(id);
}

uint32_t in_flight_copy(uint64_t id, struct saved_events *saved, size_t room)
{
    session_lock();

    const struct in_flight *listed = (struct in_flight *)entry_map_find(&by_id, id);
    uint32_t site = listed ? listed->site : 0;

    if (listed && (size_t)saved->bytes + listed->saved.bytes <= room) {
        memcpy((uint8_t *)(saved + 1) + saved->bytes, listed->records, listed->saved.bytes);
        saved->bytes += listed->saved.bytes;
    }
    session_unlock();
    return site;
}

void in_flight_note_flush(int64_t queue)
{
    uint64_t key = scoreboard_queue_key(process_number(), queue);
    struct scoreboard_flush *flush = &session_scoreboard->flushes[key % SCOREBOARD_FLUSHES];
    /* Relaxed, like the loads in read_flush(): a torn pair fails its check. */
    uint64_t up_to =
        __atomic_load_n(&process_arena.header->counters[COUNTER_COMMAND], __ATOMIC_RELAXED);

    __atomic_store_n(&flush->up_to, up_to, __ATOMIC_RELAXED);
    __atomic_store_n(&flush->check, key ^ up_to, __ATOMIC_RELAXED);
}

void in_flight_forget_parent(void)
{
    by_id = (struct entry_map){0};
    TAILQ_INIT(&without_slot);
}
