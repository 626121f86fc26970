// SPDX-License-Identifier: MIT
/*
 * A hash table from strings, or from runs of bytes, to pointers, for one thread. It copies each key
 * and compares keys, so two keys with one hash stay apart. A zeroed struct is an empty map.
 */
#pragma once

#include "util/map.h"

struct string_entry {
    struct string_entry *next; /* with the same hash */
    void *value;
    size_t key_size;
    char key[]; /* stays at this address until the key is removed */
};

struct string_map {
    struct map by_hash;
    size_t count;
};

/* NULL if the key is absent. */
void *string_map_get_bytes(const struct string_map *map, struct span key);

/* A NULL value removes the key. */
void string_map_set_bytes(struct string_map *map, struct span key, void *value);

/* A string's key includes its NUL. */
static inline void *string_map_get(const struct string_map *map, const char *key)
{
    return string_map_get_bytes(map, string_span(key));
}

static inline void string_map_set(struct string_map *map, const char *key, void *value)
{
    string_map_set_bytes(map, string_span(key), value);
}

/* `destroy` is called for each value, unless it is NULL. */
void string_map_free(struct string_map *map, void (*destroy)(void *));

/* Like map_sorted_values(). */
void *string_map_sorted_values(const struct string_map *map,
                               int (*compare)(const void *, const void *));

/* The map must not change during the loop. These are two nested loops, so `break` does not work. */
#define string_map_for_each(entry, map)          \
    map_for_each (entry##_slot, &(map)->by_hash) \
        for (const struct string_entry *entry = entry##_slot->value; entry; (entry) = (entry)->next)
