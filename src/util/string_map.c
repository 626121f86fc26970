// SPDX-License-Identifier: MIT
#include "util/string_map.h"

#include "util/alloc.h"

#include <stdlib.h>

/* The link that points to the key's entry, or else the NULL link that ends the chain. */
static struct string_entry **find(struct string_entry **link, struct span key)
{
    while (*link && ((*link)->key_size != key.size ||
                     (key.size && memcmp((*link)->key, key.data, key.size) != 0)))
        link = &(*link)->next;
    return link;
}

void *string_map_get_bytes(const struct string_map *map, struct span key)
{
    struct string_entry *chain = map_get(&map->by_hash, hash_bytes(HASH_START, key.data, key.size));
    const struct string_entry *entry = *find(&chain, key);

    return entry ? entry->value : NULL;
}

void string_map_set_bytes(struct string_map *map, struct span key, void *value)
{
    uint64_t hash = hash_bytes(HASH_START, key.data, key.size);
    struct string_entry *chain = map_get(&map->by_hash, hash), **link = find(&chain, key);
    struct string_entry *entry = *link;

    if (entry && value) {
        entry->value = value;
        return;
    }
    if (entry) {
        *link = entry->next;
        free(entry);
        map->count--;
    } else if (value) {
        entry = *link = xzalloc(sizeof *entry + key.size);
        entry->value = value;
        entry->key_size = key.size;
        if (key.size)
            memcpy(entry->key, key.data, key.size);
        map->count++;
    }
    map_set(&map->by_hash, hash, chain);
}

void string_map_free(struct string_map *map, void (*destroy)(void *))
{
    map_for_each (slot, &map->by_hash) {
        for (struct string_entry *entry = slot->value, *next; entry; entry = next) {
            next = entry->next;
            if (destroy)
                destroy(entry->value);
            free(entry);
        }
    }
    map_free(&map->by_hash, NULL);
    map->count = 0;
}

void *string_map_sorted_values(const struct string_map *map,
                               int (*compare)(const void *, const void *))
{
    void **values = xzalloc(map->count * sizeof *values);
    size_t count = 0;

    string_map_for_each (entry, map)
        values[count++] = entry->value;
    qsort(values, count, sizeof *values, compare);
    return values;
}
