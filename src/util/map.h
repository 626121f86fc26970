// SPDX-License-Identifier: MIT
/*
 * A hash table from 64-bit numbers to pointers, for one thread. A zeroed struct is an empty map.
 * For keys that are strings, use util/string_map.h: a hash does not identify a string.
 */
#pragma once

#include "shared/base/basics.h"

struct map_slot {
    uint64_t key;
    void *value; /* NULL in an empty slot */
};

struct map {
    struct map_slot *slots;
    size_t capacity, count;
};

void *map_get(const struct map *map, uint64_t key);

/* Makes room, so that adding one more key does not allocate. */
void map_reserve(struct map *map);

/* A NULL value removes the key. Only adding a key allocates. */
void map_set(struct map *map, uint64_t key, void *value);

/* `destroy` is called for each value, unless it is NULL. */
void map_free(struct map *map, void (*destroy)(void *));

/* An array on the heap. `compare` is qsort's, so it gets pointers to the values. */
void *map_sorted_values(const struct map *map, int (*compare)(const void *, const void *));

/* The map must not change during the loop. */
#define map_for_each(slot, map) \
    for (const struct map_slot *slot = map_next((map), NULL); slot; (slot) = map_next((map), slot))

const struct map_slot *map_next(const struct map *map, const struct map_slot *after);
