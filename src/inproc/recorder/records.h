// SPDX-License-Identifier: MIT
/* Puts records into a ring, getting the ring and its pages on the way. These may change errno. */
#pragma once

#include "inproc/recorder/rings.h"
#include "shared/events/event_type.h"

/* Where an event is going. Nobody else may be using the writer. */
struct destination {
    struct ring_writer *writer;
    const struct ring_group *group;
};

/* Reserves a payload; call ring_commit() next. NULL if the event was dropped and counted. */
void *records_reserve(struct destination to, uint64_t time, uint32_t size);

/* Writes an event whose payload fits a page. False if it was dropped. */
bool records_write(struct destination to, uint16_t id, uint64_t time, struct span fixed,
                   const struct span *spans, size_t count);

/*
 * Writes span `index` of the next event as fragments: `bytes`, then `zeros` zero bytes. If `flags`
 * is not NULL, each fragment gets `*flags`, which becomes RECORD_CONTINUES after the first.
 */
void records_write_fragments(struct destination to, uint64_t time, uint32_t index,
                             struct span bytes, size_t zeros, uint8_t *flags);

/* Writes an event of any size. Its type must be registered. */
void records_write_event(struct destination to, const struct event_type *type, uint64_t time,
                         struct span fixed, const struct span *spans);

/* The index of the largest span; the first one, if several are equal. */
uint32_t records_largest_span(const struct span *spans, size_t count);

/* The calling process and thread, for a page's trailer. */
struct page_owner records_owner_at(uint64_t time);

/* Counts an event that found no ring. */
void records_count_unplaced(const struct ring_group *group);
