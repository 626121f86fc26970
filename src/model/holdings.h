// SPDX-License-Identifier: MIT
/* The memory that is allocated now, and by whom. Its size follows that, and not the run's length.
 */
#pragma once

#include "tracedat/event.h"
#include "util/map.h"

struct holding {
    uint32_t site;
    bool are_blocks; /* of a pool, whose own bytes are counted too */
    uint64_t count, bytes;
    char name[]; /* of blocks, which an allocator declares all at one site; otherwise empty */
};

/* All zero is empty. */
struct holdings {
    struct map allocations, by_site;
};

/* For every event, in order. */
void holdings_feed(struct holdings *holdings, const struct event *event);

/* On the heap, as long as `by_site`, with the most bytes first. */
struct holding **holdings_sorted(const struct holdings *holdings);

void holdings_free(struct holdings *holdings);
