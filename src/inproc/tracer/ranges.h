// SPDX-License-Identifier: MIT
/* Finds memory by an address in it. These functions take the session lock, except where noted. */
#pragma once

#include "shared/base/basics.h"

struct memory;

/* An address range that is, or is a view of, `memory` from `offset` on. */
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
    uint64_t changes; /* so that a look-up can be kept; see ranges_changes() */
};

static inline uint64_t ranges_changes(const struct ranges *ranges)
{
    /* Relaxed, like the stores: the program orders a change before the launches that see it. */
    return __atomic_load_n(&ranges->changes, __ATOMIC_RELAXED);
}

void ranges_add(struct ranges *ranges, struct range range);

/* The range that starts nearest below `address`, if it holds it. */
bool ranges_find(const struct ranges *ranges, const void *address, struct range *found);

/* Takes out one range that starts exactly there. */
bool ranges_remove(struct ranges *ranges, const void *start, struct range *removed);

/* The same for the last one that has any of those bytes. */
bool ranges_remove_overlap(struct ranges *ranges, const void *start, uint64_t bytes,
                           struct range *removed);

/* A copy of the list, on the heap; empty without memory. */
struct ranges ranges_copy(const struct ranges *ranges);

/* Like ranges_find(), in such a copy or under the session lock. NULL if there is none. */
const struct range *ranges_holding(const struct ranges *ranges, const void *address);
