// SPDX-License-Identifier: MIT
#include "tool/analysis/incident/holdings.h"

#include "util/alloc.h"

#include <stdlib.h>

static int compare(const void *first, const void *second)
{
    const struct scoreboard_holding *a = first, *b = second;

    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1)
           : a->site != b->site ? (a->site < b->site ? -1 : 1)
                                : strcmp(a->name, b->name);
}

struct scoreboard_holding *
holdings_listed(const struct scoreboard_holding rows[static SCOREBOARD_HOLDINGS],
                struct sites *sites, size_t *count)
{
    struct scoreboard_holding *listed = xzalloc(SCOREBOARD_HOLDINGS * sizeof *listed);
    struct map met = {0};

    *count = 0;
    for (size_t i = 0; i < SCOREBOARD_HOLDINGS; i++) {
        struct scoreboard_holding row = rows[i];

        if (!row.count)
            continue;
        row.name[sizeof row.name - 1] = '\0';

        uint64_t key =
            hash_string(hash_number(sites_key(sites, row.site), row.are_blocks), row.name);
        struct scoreboard_holding *same = map_get(&met, key);

        if (same) {
            same->count += row.count;
            same->bytes += row.bytes;
        } else {
            listed[*count] = row;
            map_set(&met, key, &listed[(*count)++]);
        }
    }
    map_free(&met, NULL);
    qsort(listed, *count, sizeof *listed, compare);
    return listed;
}
