// SPDX-License-Identifier: MIT
#include "util/map.h"

#include "util/alloc.h"

#include <stdlib.h>

static size_t position_of(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1, i = hash_slot(key, mask);

    while (map->slots[i].value && map->slots[i].key != key)
        i = (i + 1) & mask;
    return i;
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? map->slots[position_of(map, key)].value : NULL;
}

void map_reserve(struct map *map)
{
    if (map->count < map->capacity / 2)
        return;

    struct map old = *map;
    size_t capacity = max_u64(16, 2 * old.capacity);

    map->slots = xzalloc(capacity * sizeof *map->slots);
    map->capacity = capacity;
    map_for_each (slot, &old)
        map->slots[position_of(map, slot->key)] = *slot;
    free(old.slots);
}

/* Moves later entries back into the hole, wherever that leaves them findable. */
static void remove_at(struct map *map, size_t hole)
{
    size_t mask = map->capacity - 1;

    for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
        if (((i - hash_slot(map->slots[i].key, mask)) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
}

void map_set(struct map *map, uint64_t key, void *value)
{
    size_t i = map->capacity ? position_of(map, key) : 0;
    bool is_present = map->capacity && map->slots[i].value;

    if (is_present && value) {
        map->slots[i].value = value;
    } else if (is_present) {
        remove_at(map, i);
    } else if (value) {
        if (map->count >= map->capacity / 2) {
            map_reserve(map);
            i = position_of(map, key);
        }
        map->slots[i] = (struct map_slot){.key = key, .value = value};
        map->count++;
    }
}

void *map_sorted_values(const struct map *map, int (*compare)(const void *, const void *))
{
    void **values = xzalloc(map->count * sizeof *values);
    size_t count = 0;

    map_for_each (slot, map)
        values[count++] = slot->value;
    qsort(values, count, sizeof *values, compare);
    return values;
}

void map_free(struct map *map, void (*destroy)(void *))
{
    map_for_each (slot, map)
        if (destroy)
            destroy(slot->value);
    free(map->slots);
    *map = (struct map){0};
}

const struct map_slot *map_next(const struct map *map, const struct map_slot *after)
{
    for (size_t i = after ? (size_t)(after - map->slots) + 1 : 0; i < map->capacity; i++)
        if (map->slots[i].value)
            return &map->slots[i];
    return NULL;
}
