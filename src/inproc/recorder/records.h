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

/*
 * Room for a payload, to be followed by ring_commit(). NULL if the event was dropped and counted.
 */
void *records_reserve(struct destination to, uint64_t time, uint32_t size);

/* The payload must fit a page. */
bool records_write(struct destination to, uint16_t id, uint64_t time, struct span fixed,
                   const struct span *spans, size_t count);

/*
 * Sends span number `index` of the next event ahead of it: `bytes`, and then `zeros` zero bytes.
 * Unless `flags` is NULL, the first record gets them, and they become RECORD_CONTINUES.
 */
void records_write_fragments(struct destination to, uint64_t time, uint32_t index,
                             struct span bytes, size_t zeros, uint8_t *flags);

/* An event of any size, whose type has been registered. */
void records_write_event(struct destination to, const struct event_type *type, uint64_t time,
                         struct span fixed, const struct span *spans);

/* The index of the first of the largest. */
uint32_t records_largest_span(const struct span *spans, size_t count);

/* This process and thread. */
struct page_owner records_owner_at(uint64_t time);

/* Counts an event that found no ring. */
void records_count_unplaced(const struct ring_group *group);
