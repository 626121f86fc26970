// SPDX-License-Identifier: MIT
#include "inproc/recorder/formats.h"

#include "inproc/recorder/clock.h"
#include "inproc/recorder/process.h"
#include "inproc/recorder/records.h"
#include "shared/ring/reader.h"

/* A slot of the arena's table holds the hash of a format, and this in its lowest bit. */
#define PUBLISHED 1ull

#define MIN_PAGES_FOR_COPIES 256
#define SAMPLED_SLOTS 512
#define POOL_SHARE_DIVISOR 4

typedef size_t describe_fn(const void *what, uint16_t id, char *buffer, size_t size);

/* The second ring has a copy of each point's format, so one damaged page cannot lose them all. */
static struct ring_writer writers[2];

/* The slot that has this hash, taken if need be; NULL if the table is full. */
static uint64_t *find_slot(uint64_t hash, bool *published)
{
    const struct arena *arena = &process_arena;

    for (uint32_t probe = 0; probe < arena->format_slots; probe++) {
        uint64_t *slot = &arena->formats[((hash >> 8) + probe) % arena->format_slots];
        /* The acquires pair with the release in intern(). */
        uint64_t found = __atomic_load_n(slot, __ATOMIC_ACQUIRE);

        if ((!found && __atomic_compare_exchange_n(slot, &found, hash, false, __ATOMIC_ACQUIRE,
                                                   __ATOMIC_ACQUIRE)) ||
            (found & ~PUBLISHED) == hash) {
            *published = found & PUBLISHED;
            return slot;
        }
    }
    return NULL;
}

static bool store(struct ring_writer *writer, uint16_t type, struct span text)
{
    static const struct ring_group group = {.kind = RING_FORMATS};

    return records_write((struct destination){writer, &group}, type, clock_now(), text, NULL, 0);
}

/* Until a format is published, each process that needs it stores a copy of its own. */
static uint16_t intern(uint16_t type, describe_fn *describe, const void *what)
{
    static char buffer[RECORD_PAYLOAD_MAX - sizeof(struct common_fields)];
    struct span text = {buffer, describe(what, 0, buffer, sizeof buffer)};
    uint64_t hash = (hash_bytes(HASH_START, text.data, text.size) | 2) & ~PUBLISHED;
    bool published;
    uint64_t *slot = text.size ? find_slot(hash, &published) : NULL;

    if (!slot)
        return 0;

    uint16_t id = (uint16_t)(FIRST_INTERNED_TYPE + (slot - process_arena.formats));

    if (published)
        return id;
    text.size = describe(what, id, buffer, sizeof buffer);
    if (!text.size || !store(&writers[0], type, text))
        return 0;
    if (type == TYPE_POINT && process_arena.pool.count >= MIN_PAGES_FOR_COPIES)
        store(&writers[1], type, text);
    /* Pairs with the acquires in find_slot(). */
    __atomic_fetch_or(slot, PUBLISHED, __ATOMIC_RELEASE);
    return id;
}

static size_t describe_type(const void *type, uint16_t id, char *buffer, size_t size)
{
    return event_type_describe(type, id, buffer, size);
}

static size_t describe_point(const void *point, uint16_t id, char *buffer, size_t size)
{
    return point_describe(point, id, buffer, size);
}

bool formats_register_type(struct event_type *type)
{
    /* Pairs with the acquires in record_reserve() and record_slowly(). */
    if (!type->id)
        __atomic_store_n(&type->id, intern(TYPE_FORMAT, describe_type, type), __ATOMIC_RELEASE);
    return type->id;
}

uint16_t formats_register_point(const struct point *point)
{
    return strlen(point->format) <= POINT_MAX_FORMAT ? intern(TYPE_POINT, describe_point, point)
                                                     : 0;
}

bool formats_are_below(unsigned divisor)
{
    const struct arena *arena = &process_arena;
    uint32_t sampled = (uint32_t)min_u64(arena->format_slots, SAMPLED_SLOTS), taken = 0;
    uint64_t pages = 0;

    /* Relaxed: these only guide a choice. Hashes spread evenly, so a sample will do. */
    for (uint32_t i = 0; i < sampled; i++)
        taken += __atomic_load_n(&arena->formats[i], __ATOMIC_RELAXED) != 0;
    if (taken >= sampled / divisor)
        return false;
    for (uint32_t i = 0, count = arena_rings_used(arena); i < count; i++)
        if (ring_is_ready(&arena->rings[i]) && arena->rings[i].kind == RING_FORMATS)
            pages += __atomic_load_n(&arena->rings[i].pages, __ATOMIC_RELAXED);
    return pages < arena->pool.count / POOL_SHARE_DIVISOR / divisor;
}

void formats_forget(void)
{
    memset(writers, 0, sizeof writers);
}
