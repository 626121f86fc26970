// SPDX-License-Identifier: MIT
/*
 * An intrusive hash map: entries are members of the caller's structs, and the caller does the
 * locking. Unlike table.h, it can remove entries.
 */
#pragma once

#include "shared/base/basics.h"

struct map_entry {
    uint64_t key;
    struct map_entry *next;
};

/* All zero is empty. */
struct entry_map {
    struct map_entry **buckets;
    size_t mask, count;
};

struct map_entry *entry_map_find(const struct entry_map *map, uint64_t key);

/* False without memory. */
bool entry_map_add(struct entry_map *map, struct map_entry *entry);

/* Returns the entry that had the key, or NULL. */
struct map_entry *entry_map_remove(struct entry_map *map, uint64_t key);
