// SPDX-License-Identifier: MIT
#include "inproc/tracer/objects/entry_map.h"

#include <stdlib.h>

#define FIRST_BUCKETS 64

static struct map_entry **place_of(const struct entry_map *map, uint64_t key)
{
    struct map_entry **place = &map->buckets[hash_slot(key, map->mask)];

    while (*place && (*place)->key != key)
        place = &(*place)->next;
    return place;
}

struct map_entry *entry_map_find(const struct entry_map *map, uint64_t key)
{
    return map->count ? *place_of(map, key) : NULL;
}

static void link_in(struct entry_map *map, struct map_entry *entry)
{
    struct map_entry **bucket = &map->buckets[hash_slot(entry->key, map->mask)];

    entry->next = *bucket;
    *bucket = entry;
}

/* If there is no memory to grow, the map still works, with longer chains. */
static void grow(struct entry_map *map)
{
    size_t old_count = map->buckets ? map->mask + 1 : 0;
    size_t count = max_u64(2 * old_count, FIRST_BUCKETS);
    struct map_entry **old = map->buckets, **buckets = calloc(count, sizeof(struct map_entry *));

    if (!buckets)
        return;
    map->buckets = buckets;
    map->mask = count - 1;
    for (size_t i = 0; i < old_count; i++)
        for (struct map_entry *entry; (entry = old[i]); link_in(map, entry))
            old[i] = entry->next;
    free(old);
}

bool entry_map_add(struct entry_map *map, struct map_entry *entry)
{
    if (map->count >= map->mask)
        grow(map);
    if (!map->buckets)
        return false;
    link_in(map, entry);
    map->count++;
    return true;
}

struct map_entry *entry_map_remove(struct entry_map *map, uint64_t key)
{
    struct map_entry **place = map->count ? place_of(map, key) : NULL;
    struct map_entry *entry = place ? *place : NULL;

    if (entry) {
        *place = entry->next;
        map->count--;
    }
    return entry;
}
