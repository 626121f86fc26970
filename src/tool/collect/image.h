// SPDX-License-Identifier: MIT
/*
 * An arena put together again from copies of its pages, in any order. Only the trailers are needed;
 * the header and the tables add what they know, where they were found and agree with the pages.
 */
#pragma once

#include "shared/arena/arena.h"

/* The caller sets `arena.id`. */
struct image {
    struct arena arena; /* whole after image_finish(); never pass it to arena_close() */
    struct page *pages;
    size_t count, capacity;
    uint64_t damaged_pages; /* including missing pages */
};

/* Allocates and touches room for more pages, so that adding them causes no page faults. */
void image_reserve(struct image *image, size_t pages);

/* Room for one more page, to be filled by the caller. */
struct page *image_add_page(struct image *image);

/* Copies a sound header, and the tables that follow it within `bytes`. */
void image_take_tables(struct image *image, const void *header, size_t bytes);

/* Sorts the pages into rings, and leaves out those that are damaged or repeated. */
void image_finish(struct image *image);

void image_free(struct image *image);

/* image_free() followed by free(), for use with map_free(). */
void image_destroy(void *image);
