// SPDX-License-Identifier: MIT
#include "model/holdings.h"

#include "util/alloc.h"

#include <stdlib.h>

static uint64_t key_of(const struct event *event, int64_t memory)
{
    return (uint64_t)event->owner.process << 40 ^ (uint64_t)memory;
}

static uint64_t site_key(const struct holding *holding)
{
    return (uint64_t)holding->site << 1 | holding->are_blocks;
}

static void take_away(struct holdings *holdings, uint64_t key)
{
    struct holding *one = map_get(&holdings->allocations, key);
    struct holding *all = one ? map_get(&holdings->by_site, site_key(one)) : NULL;

    if (!all)
        return;
    all->bytes -= one->bytes;
    if (--all->count == 0) {
        map_set(&holdings->by_site, site_key(one), NULL);
        free(all);
    }
    map_set(&holdings->allocations, key, NULL);
    free(one);
}

static void add(struct holdings *holdings, uint64_t key, struct holding added)
{
    take_away(holdings, key);

    struct holding *all = map_get(&holdings->by_site, site_key(&added));

    if (!all) {
        map_set(&holdings->by_site, site_key(&added), all = xzalloc(sizeof *all));
        *all = (struct holding){added.site, added.are_blocks};
    }
    all->count++;
    all->bytes += added.bytes;
    map_set(&holdings->allocations, key, memcpy(xzalloc(sizeof added), &added, sizeof added));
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
            add(holdings, key_of(event, allocation.memory),
                (struct holding){allocation.site, allocation.block, 1, allocation.bytes});
    }
}

static int compare(const void *first, const void *second)
{
    const struct holding *a = *(void *const *)first, *b = *(void *const *)second;

    return a->bytes != b->bytes        ? (a->bytes < b->bytes ? 1 : -1)
           : site_key(a) < site_key(b) ? -1
                                       : 1;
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
