// SPDX-License-Identifier: MIT
#include "intercept/memory.h"

#include "intercept/session.h"
#include "recorder/recorder.h"

#include <stdlib.h>

struct ranges shared_allocations;
struct ranges mappings;

/* How many ranges start at or below `address`. */
static size_t rank(const struct ranges *ranges, const void *address)
{
    size_t low = 0, high = ranges->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if ((uintptr_t)ranges->list[middle].start <= (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Needs the lock. */
static void count_change(struct ranges *ranges)
{
    /* Relaxed: see ranges_changes(). */
    __atomic_store_n(&ranges->changes, ranges->changes + 1, __ATOMIC_RELAXED);
}

void ranges_add(struct ranges *ranges, struct range range)
{
    session_lock();
    if (ranges->count == ranges->capacity) {
        size_t capacity = max_u64(16, 2 * ranges->capacity);
        struct range *list = realloc(ranges->list, capacity * sizeof *list);

        ranges->list = list ? list : ranges->list;
        ranges->capacity = list ? capacity : ranges->capacity;
    }
    if (ranges->count < ranges->capacity) {
        size_t at = rank(ranges, range.start);

        memmove(&ranges->list[at + 1], &ranges->list[at], (ranges->count++ - at) * sizeof range);
        ranges->list[at] = range;
        count_change(ranges);
    }
    session_unlock();
}

const struct range *ranges_holding(const struct ranges *ranges, const void *address)
{
    size_t below = rank(ranges, address);
    const struct range *range = below ? &ranges->list[below - 1] : NULL;

    return range && (uintptr_t)address - (uintptr_t)range->start < range->bytes ? range : NULL;
}

bool ranges_find(const struct ranges *ranges, const void *address, struct range *found)
{
    session_lock();

    const struct range *range = ranges_holding(ranges, address);

    if (range)
        *found = *range;
    session_unlock();
    return range != NULL;
}

struct ranges ranges_copy(const struct ranges *ranges)
{
    struct ranges copy = {0};

    session_lock();
    copy.list = ranges->count ? malloc(ranges->count * sizeof *copy.list) : NULL;
    if (copy.list) {
        copy.count = copy.capacity = ranges->count;
        memcpy(copy.list, ranges->list, copy.count * sizeof *copy.list);
    }
    session_unlock();
    return copy;
}

/*
 * Takes out the last range that starts at or below `last`, if it starts at `first` or, unless
 * `exact`, reaches that.
 */
static bool take_out(struct ranges *ranges, const char *first, const char *last, bool exact,
                     struct range *removed)
{
    session_lock();

    size_t below = rank(ranges, last);
    struct range *range = below ? &ranges->list[below - 1] : NULL;
    bool found = range && (exact ? range->start == first : range->start + range->bytes > first);

    if (found) {
        *removed = *range;
        memmove(range, range + 1, (ranges->count-- - below) * sizeof *removed);
        count_change(ranges);
    }
    session_unlock();
    return found;
}

bool ranges_remove(struct ranges *ranges, const void *start, struct range *removed)
{
    return take_out(ranges, start, start, true, removed);
}

bool ranges_remove_overlap(struct ranges *ranges, const void *start, uint64_t bytes,
                           struct range *removed)
{
    return bytes && take_out(ranges, start, (const char *)start + bytes - 1, false, removed);
}

struct memory *memory_start(struct object *object, void *handle, enum memory_kind kind)
{
    struct memory *memory = object_claim_state(object, sizeof *memory);

    if (!memory)
        return NULL;
    free(memory->written.list);
    *memory = (struct memory){
        .object = object, .handle = handle, .kind = kind, .root = object->number, .whole = memory};
    return memory;
}

static struct extent extent_in_root(const struct memory *memory, uint64_t offset, uint64_t bytes)
{
    return (struct extent){memory->root_offset + offset, memory->root_offset + offset + bytes};
}

void memory_set_writing(const struct memory *memory, uint64_t offset, uint64_t bytes,
                        enum writing writing)
{
    struct extent range = extent_in_root(memory, offset, bytes);
    struct memory *whole = memory->whole;

    session_lock();
    if (bytes == whole->bytes)
        whole->guessed = whole->launched = false;
    if (!extents_set(&whole->written, range, writing != UNWRITTEN)) {
        extents_set(&whole->written, (struct extent){0, whole->bytes}, true);
        writing = PERHAPS_WRITTEN;
    }
    whole->guessed |= writing == PERHAPS_WRITTEN;
    session_unlock();
}

enum writing memory_writing(const struct memory *memory, uint64_t offset, uint64_t bytes)
{
    const struct memory *whole = memory->whole;
    struct extent range = extent_in_root(memory, offset, bytes);
    uint64_t end;

    session_lock();

    bool starts_written = extents_at(&whole->written, range.start, &end),
         is_uniform = end >= range.end;
    enum writing writing = starts_written && is_uniform
                               ? (whole->guessed ? PERHAPS_WRITTEN : WRITTEN)
                           : whole->launched || starts_written || !is_uniform ? PERHAPS_WRITTEN
                                                                              : UNWRITTEN;

    session_unlock();
    return writing;
}

void memory_note_launch(const struct memory *memory)
{
    session_lock();
    memory->whole->launched = true;
    session_unlock();
}

void memory_assume_written(const struct memory *memory)
{
    if (memory_writing(memory, 0, memory->bytes) != WRITTEN)
        memory_set_writing(memory, 0, memory->bytes, PERHAPS_WRITTEN);
}

bool memory_written(const struct memory *memory, struct extents *written)
{
    session_lock();
    *written = extents_within(&memory->whole->written, extent_in_root(memory, 0, memory->bytes));

    bool guessed = memory->whole->guessed;

    session_unlock();
    return guessed;
}

void memory_record_allocation(const struct memory *memory, uint32_t site)
{
    struct allocate_event event = {
        .memory = memory->object->number,
        .bytes = memory->bytes,
        .parent = memory->root == memory->object->number ? OBJECT_NONE : memory->root,
        .offset = memory->root_offset,
        .handle = (uintptr_t)memory->handle,
        .flags = memory->flags,
        .site = site,
        .kind = memory->kind,
        .block = memory->is_block,
        .shape = string_span(memory->shape),
    };

    record_event(&allocate_schema, clock_now(), &event);
}

struct release_event memory_release_event(const struct memory *memory, uint32_t site)
{
    return (struct release_event){.memory = memory->object->number,
                                  .bytes = memory->bytes,
                                  .kind = memory->kind,
                                  .site = site};
}

void memory_record_refusal(const void *caller)
{
    if (session_settings.triggers)
        object_record_creation(KIND_MEMORY, OBJECT_NONE, caller);
}
