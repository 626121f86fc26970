// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The reading end of a ring. It copies each page first, and validates the copy. */
#pragma once

#include "shared/ring/ring.h"

/* More events than a ring can get in years: such a count comes from a stray write. */
#define IMPLAUSIBLE_EVENTS (1ull << 56)

/* How far a ring has been read. */
struct ring_position {
    uint64_t sequence; /* the first page not read to its end */
    uint64_t events;   /* delivered or reported lost so far */
    uint64_t time;     /* of the last event delivered */
    uint64_t offset;   /* bytes delivered from that page */
};

struct ring_reader {
    struct ring *ring;
    const struct page_pool *pool;
    uint32_t page; /* where position.sequence is expected */
    struct ring_position position;
    uint64_t events_seen; /* up to the end of the last page looked at, sound or not */
    bool after_gap;       /* pages were missed, and no record has been taken since */
    /* Optional. A record that it refuses is counted as lost, with the rest of its page. */
    bool (*accept)(void *context, const struct record *record);
    /*
     * Optional, and only for speed. It moves the cursor over any number of the next events that
     * `accept` would take, as if that had been called, and returns the number.
     */
    uint32_t (*accept_many)(void *context, struct page_cursor *cursor);
    void *context;
};

enum ring_reach {
    RING_CLOSED_PAGES, /* leave the page that is being written */
    RING_EVERYTHING,
};

bool ring_is_ready(const struct ring *ring);

/* Copies a page as it is at one moment, whatever its writer does. False if it holds nothing. */
bool ring_copy_page(const struct page *page, struct page *out);

/* Lists the indices of a ring's pages, the newest last. `circle` needs `pool->count` entries. */
size_t ring_list_pages(const struct ring *ring, const struct page_pool *pool, uint32_t *circle);

void ring_reader_start(struct ring_reader *reader, struct ring *ring, const struct page_pool *pool);

/*
 * Fills `out` with the next records, as a sealed page that says how many events were lost before
 * them. If the ring's page may still grow, `out->trailer.next` is the offset that has been reached
 * in it. Returns false if there are no records for now.
 */
bool ring_read(struct ring_reader *reader, enum ring_reach reach, struct page *out);

/* How many closed pages have not been read. Damage can make it any number. */
uint64_t ring_pages_waiting(const struct ring_reader *reader);

/* Lets the writer reuse the pages that have been read to their end. */
void ring_release(struct ring_reader *reader);

/* Events lost after the last one read. Ask once, when everything has been read. */
uint64_t ring_lost_at_end(const struct ring_reader *reader);
