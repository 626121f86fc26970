// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * A ring is a circle of pages, linked through their trailers, with one writer and one reader.
 * Either may be killed at any instruction, and neither ever holds a lock.
 */
#pragma once

#include "shared/ring/page.h"

/* The shared state of a ring. Stored in arenas: never reorder. */
struct ring {
    uint64_t owner;       /* the writing process; 0 when the ring is free */
    uint64_t consumed;    /* pages up to this sequence may be reused */
    uint64_t offered;     /* events offered up to and including the last one dropped */
    uint64_t dropped_at;  /* the time of the last drop */
    uint64_t released_at; /* when the last writer left */
    uint32_t page;        /* pool index of the page being written */
    uint32_t pages;       /* in the circle; 0 until the ring is ready */
    uint32_t kind;        /* enum ring_kind */
    uint32_t urgent;      /* the writer asks to be drained */
    uint32_t drained;     /* futex that the reader increments after it has drained the ring */
    uint32_t channel;     /* its slot in the arena's table, from 1; 0 for the tracer's own rings */
};

_Static_assert(sizeof(struct ring) == 64, "ring layout");

/* Where a process has the pages mapped. Private, so the bounds can be trusted. */
struct page_pool {
    struct page *pages;
    uint32_t count;
};

/* Indices come from shared memory, so one that is out of range is mapped to page 0. */
static inline struct page *pool_page(const struct page_pool *pool, uint32_t index)
{
    return &pool->pages[index < pool->count ? index : 0];
}
