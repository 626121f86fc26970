// SPDX-License-Identifier: MIT
#include "tool/format/tally.h"

#include "util/alloc.h"

#include <stdlib.h>

void tally_add(struct tally *tally, const char *kernel, uint64_t launch, const char *argument,
               const char *reason)
{
    uint64_t key = hash_string(hash_string(hash_string(HASH_START, kernel), argument), reason);
    struct tally_entry *entry = map_get(&tally->by_key, key);

    if (!entry) {
        entry = xzalloc(sizeof *entry);
        *entry = (struct tally_entry){xstrdup(kernel), xstrdup(argument), reason, launch, 0};
        map_set(&tally->by_key, key, entry);
        *APPEND(tally->entries, tally->count) = entry;
    }
    entry->first_launch = min_u64(entry->first_launch, launch);
    entry->count++;
}

void tally_free(struct tally *tally)
{
    for (size_t i = 0; i < tally->count; i++) {
        free(tally->entries[i]->kernel);
        free(tally->entries[i]->argument);
    }
    map_free(&tally->by_key, free);
    free(tally->entries);
}
