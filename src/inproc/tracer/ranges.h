// SPDX-License-Identifier: MIT
/* Maps addresses to device memory. These functions take the session lock, except where noted. */
#pragma once

#include "shared/base/basics.h"

struct memory;

/* The addresses from `start` on, which correspond to the bytes of `memory` from `offset` on. */
struct range {
    const char *start;
    uint64_t bytes;
    struct memory *memory;
    uint64_t offset;
    bool writable;
};

/* Sorted by start; all zero is empty. */
struct ranges {
    struct range *list;
    size_t count, capacity;
    uint64_t changes; /* counts modifications, so that callers can cache a look-up */
};

static inline uint64_t ranges_changes(const struct ranges *ranges)
{
    /* Relaxed, as in count_change(): the program orders a change before launches that use it. */
    return __atomic_load_n(&ranges->changes, __ATOMIC_RELAXED);
}

void ranges_add(struct ranges *ranges, struct range range);

/* Finds the last range that starts at or below `address`. False unless it holds the address. */
bool ranges_find(const struct ranges *ranges, const void *address, struct range *found);

/* Changes the size of the range that starts at `start`. False if there is none. */
bool ranges_resize(struct ranges *ranges, const void *start, uint64_t bytes);

/* Removes one range that starts exactly at `start`. */
bool ranges_remove(struct ranges *ranges, const void *start, struct range *removed);

/* Removes the last range that overlaps the given bytes. */
bool ranges_remove_overlap(struct ranges *ranges, const void *start, uint64_t bytes,
                           struct range *removed);

/* A copy of the list, on the heap; empty without memory. */
struct ranges ranges_copy(const struct ranges *ranges);

/* Like ranges_find(), but takes no lock: use it on a copy, or hold the session lock. Or NULL. */
const struct range *ranges_holding(const struct ranges *ranges, const void *address);
