// SPDX-License-Identifier: MIT
/* Turns streams of pages, from a file or from live rings, into one sequence of events by time. */
#pragma once

#include "tracedat/event.h"

/* The stream's next page, valid until the next call; NULL if it has none for now. */
typedef const struct page *next_page_fn(void *source);

struct merge_stream;

/* Start it as {.formats = ...}. */
struct merge {
    const struct formats *formats;
    struct merge_stream **streams; /* a heap of `ready` streams, then those that have run dry */
    size_t count, ready;
    bool top_delivered;
    uint64_t damaged_pages; /* read only in part */
};

void merge_add(struct merge *merge, uint32_t id, next_page_fn *next_page, void *source);

/* Asks the streams that are new, or ran dry, for pages. */
void merge_refill(struct merge *merge);

/* The next event if it is no later than `until`, or NULL. It is valid until the next call. */
const struct event *merge_next(struct merge *merge, uint64_t until);

void merge_free(struct merge *merge);
