// SPDX-License-Identifier: MIT
#include "model/holdings.h"

#include "model/lookup.h"
#include "util/alloc.h"

#include <stdlib.h>

struct held_memory {
    uint64_t holding, bytes; /* the first is a key */
};

static void take_away(struct holdings *holdings, uint64_t key)
{
    struct held_memory *one = map_get(&holdings->allocations, key);
    struct holding *all = one ? map_get(&holdings->by_site, one->holding) : NULL;

    if (!all)
        return;
    all->bytes -= one->bytes;
    if (--all->count == 0) {
        map_set(&holdings->by_site, one->holding, NULL);
        free(all);
    }
    map_set(&holdings->allocations, key, NULL);
    free(one);
}

static uint64_t holding_key(uint64_t site, bool are_blocks, const char *name)
{
    return hash_string(hash_number(hash_number(HASH_START, site), are_blocks), name);
}

static void add(struct holdings *holdings, uint64_t key, const struct allocate_event *event)
{
    const char *name = event->block ? span_string(event->shape) : "";
    struct held_memory *one = xzalloc(sizeof *one);

    take_away(holdings, key);
    *one = (struct held_memory){holding_key(event->site, event->block, name), event->bytes};
    map_set(&holdings->allocations, key, one);

    struct holding *all = map_get(&holdings->by_site, one->holding);

    if (!all) {
        size_t size = strlen(name) + 1;

        map_set(&holdings->by_site, one->holding, all = xzalloc(sizeof *all + size));
        all->site = event->site;
        all->are_blocks = event->block;
        all->name = memcpy(all + 1, name, size);
    }
    all->count++;
    all->bytes += event->bytes;
}

void holdings_feed(struct holdings *holdings, const struct event *event)
{
    struct allocate_event allocation;
    struct release_event release;

    if (event_is(event, &release_schema)) {
        event_decode(event, &release);
        take_away(holdings, object_key(event, release.memory));
    } else if (event_is(event, &allocate_schema)) {
        event_decode(event, &allocation);
        if (allocation.block ||
            (allocation.parent == OBJECT_NONE && allocation.kind != MEMORY_BORROWED))
            add(holdings, object_key(event, allocation.memory), &allocation);
    }
}

static int compare(const void *first, const void *second)
{
    const struct holding *a = first, *b = second;

    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1)
           : a->site != b->site ? (a->site < b->site ? -1 : 1)
                                : strcmp(a->name, b->name);
}

/* Sites are joined only now, since to read debug information would hold up the live events. */
struct holding *holdings_listed(const struct holdings *holdings, struct sites *sites, size_t *count)
{
    struct holding *rows = xzalloc(holdings->by_site.count * sizeof *rows);
    struct map met = {0};

    *count = 0;
    map_for_each (slot, &holdings->by_site) {
        const struct holding *one = slot->value;
        uint64_t key = holding_key(sites_key(sites, one->site), one->are_blocks, one->name);
        struct holding *row = map_get(&met, key);

        if (!row) {
            map_set(&met, key, row = &rows[(*count)++]);
            *row = (struct holding){one->site, one->are_blocks, .name = one->name};
        }
        row->count += one->count;
        row->bytes += one->bytes;
    }
    map_free(&met, NULL);
    qsort(rows, *count, sizeof *rows, compare);
    return rows;
}

void holdings_free(struct holdings *holdings)
{
    map_free(&holdings->allocations, free);
    map_free(&holdings->by_site, free);
}
