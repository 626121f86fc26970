// SPDX-License-Identifier: MIT
/* The memory that is allocated now, and by whom. It does not grow with the run's length. */
#pragma once

#include "model/sites.h"

struct holding {
    uint32_t site;
    bool are_blocks; /* of a pool, whose own bytes are counted too */
    uint64_t count, bytes;
    const char *name; /* of blocks, which an allocator declares all at one site; otherwise empty */
};

/* All zero is empty. */
struct holdings {
    struct map allocations, by_site;
};

/* For every event, in order. */
void holdings_feed(struct holdings *holdings, const struct event *event);

/*
 * An array on the heap, with the most bytes first, in which sites that read the same are one. Its
 * names last until the next event.
 */
struct holding *holdings_listed(const struct holdings *holdings, struct sites *sites,
                                size_t *count);

void holdings_free(struct holdings *holdings);
