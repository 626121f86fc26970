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

void ranges_add(struct ranges *ranges, struct range range)
{
    session_lock();
    if (ranges->count == ranges->capacity) {
        size_t capacity = max_u64(16, 2 * ranges->capacity);
        struct range *list = realloc(ranges->list, capacity * sizeof *list);

        if (list)
            *ranges = (struct ranges){list, ranges->count, capacity};
    }
    if (ranges->count < ranges->capacity) {
        size_t at = rank(ranges, range.start);

        memmove(&ranges->list[at + 1], &ranges->list[at], (ranges->count++ - at) * sizeof range);
        ranges->list[at] = range;
    }
    session_unlock();
}

bool ranges_find(const struct ranges *ranges, const void *address, struct range *found)
{
    session_lock();

    size_t below = rank(ranges, address);

    if (below)
        *found = ranges->list[below - 1];
    session_unlock();
    return below && (uintptr_t)address - (uintptr_t)found->start < found->bytes;
}

bool ranges_remove(struct ranges *ranges, const void *start, struct range *removed)
{
    session_lock();

    size_t below = rank(ranges, start);
    bool found = below && ranges->list[below - 1].start == start;

    if (found) {
        *removed = ranges->list[below - 1];
        memmove(&ranges->list[below - 1], &ranges->list[below],
                (ranges->count-- - below) * sizeof *removed);
    }
    session_unlock();
    return found;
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
        .shape = string_span(memory->shape),
    };

    record_event(&allocate_schema, clock_now(), &event);
}

struct release_event memory_release_event(const struct memory *memory)
{
    return (struct release_event){
        .memory = memory->object->number, .bytes = memory->bytes, .kind = memory->kind};
}
