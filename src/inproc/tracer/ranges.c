// SPDX-License-Identifier: MIT
#include "inproc/tracer/ranges.h"

#include "inproc/tracer/session.h"

#include <stdlib.h>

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

/* Needs the session lock. */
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

bool ranges_resize(struct ranges *ranges, const void *start, uint64_t bytes)
{
    session_lock();

    size_t below = rank(ranges, start);
    bool found = below && ranges->list[below - 1].start == start;

    if (found && ranges->list[below - 1].bytes != bytes) {
        ranges->list[below - 1].bytes = bytes;
        count_change(ranges);
    }
    session_unlock();
    return found;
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
 * Looks at the last range that starts at or below `last`. Removes it if it starts at `first` (with
 * `exact`), or if it ends after `first` (without).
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
