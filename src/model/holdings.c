// SPDX-License-Identifier: MIT
#include "model/holdings.h"

#include "util/alloc.h"

#include <stdlib.h>

static uint64_t key_of(const struct event *event, int64_t memory)
{
    return (uint64_t)event->owner.process << 40 ^ (uint64_t)memory;
}

struct allocation {
    uint64_t holding, bytes; /* the first is a key */
};

static void take_away(struct holdings *holdings, uint64_t key)
{
    struct allocation *one = map_get(&holdings->allocations, key);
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

static void add(struct holdings *holdings, uint64_t key, const struct allocate_event *event)
{
    const char *name = event->block ? span_string(event->shape) : "";
    uint64_t place = hash_number(HASH_START, (uint64_t)event->site << 1 | event->block);
    struct allocation *one = xzalloc(sizeof *one);

    take_away(holdings, key);
    *one = (struct allocation){hash_string(place, name), event->bytes};
    map_set(&holdings->allocations, key, one);

    struct holding *all = map_get(&holdings->by_site, one->holding);

    if (!all) {
        size_t size = strlen(name) + 1;

        map_set(&holdings->by_site, one->holding, all = xzalloc(sizeof *all + size));
        all->site = event->site;
        all->are_blocks = event->block;
        memcpy(all->name, name, size);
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
        take_away(holdings, key_of(event, release.memory));
    } else if (event_is(event, &allocate_schema)) {
        event_decode(event, &allocation);
        if (allocation.block ||
            (allocation.parent == OBJECT_NONE && allocation.kind != MEMORY_BORROWED))
            add(holdings, key_of(event, allocation.memory), &allocation);
    }
}

static int compare(const void *first, const void *second)
{
    const struct holding *a = *(void *const *)first, *b = *(void *const *)second;

    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1)
           : a->site != b->site ? (a->site < b->site ? -1 : 1)
                                : strcmp(a->name, b->name);
}

struct holding **holdings_sorted(const struct holdings *holdings)
{
    return map_sorted_values(&holdings->by_site, compare);
}

void holdings_free(struct holdings *holdings)
{
    map_free(&holdings->allocations, free);
    map_free(&holdings->by_site, free);
}
