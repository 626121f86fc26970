// SPDX-License-Identifier: MIT
/* Queues copies of received pages for one consumer, and merges their events by time. */
#pragma once
#include "tracedat/merge.h"

struct feed_stream;

/* The caller sets `merge.formats`. */
struct feed {
    struct merge merge;
    struct feed_stream **streams;
    size_t count;
    bool has_new_pages;
};

/* `stream` counts from 0. */
void feed_add(struct feed *feed, size_t stream, const struct page *pages, size_t count);

/* The next event if it is no later than `until`, or NULL. It is valid until the next call. */
const struct event *feed_next(struct feed *feed, uint64_t until);

void feed_free(struct feed *feed);
