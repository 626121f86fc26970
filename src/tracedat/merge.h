// SPDX-License-Identifier: MIT
/* Turns streams of pages, from a file or from live rings, into one sequence of events by time. */
#pragma once

#include "tracedat/event.h"

/* The stream's next page, valid until the next call; NULL if it has none for now. */
typedef const struct page *next_page_fn(void *source);

/* For pages that are not flyrec's. Fills in all of `event` but `stream`; false at the end. */
typedef bool next_event_fn(void *source, struct event *event);

struct merge_stream;
struct merge_entry;

/* The caller sets `formats`, and may set `on_damage`. */
struct merge {
    const struct formats *formats;
    /* Called for a page that can be read only up to `offset`. */
    void (*on_damage)(void *source, uint32_t offset);
    struct merge_entry *entries; /* a heap of `ready` streams, then those that have run dry */
    size_t count, ready;
    bool top_delivered;
};

void merge_add(struct merge *merge, uint32_t id, next_page_fn *next_page, void *source);

/* Adds a stream of a file. `next_event` is used unless it is NULL. */
void merge_add_stored(struct merge *merge, const struct instance *instance, uint32_t cpu,
                      next_page_fn *next_page, next_event_fn *next_event, void *source);

/* Asks the streams that are new, or ran dry, for pages. */
void merge_refill(struct merge *merge);

/* The next event if it is no later than `until`, or NULL. It is valid until the next call. */
const struct event *merge_next(struct merge *merge, uint64_t until);

/* The source of the event that merge_next() has just returned. */
void *merge_last_source(const struct merge *merge);

void merge_free(struct merge *merge);
