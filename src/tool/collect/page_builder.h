// SPDX-License-Identifier: MIT
/* Builds a page from single records. */
#pragma once
#include "shared/ring/page.h"

/* Start it with page_builder_start(). */
struct page_builder {
    struct page *page;
    uint32_t length;
    uint64_t time; /* of the last record */
};

/* The caller sets the page's trailer. */
static inline struct page_builder page_builder_start(struct page *page, uint64_t time)
{
    page->timestamp = time;
    return (struct page_builder){page, 0, time};
}

/* Room for `size` bytes, a multiple of 4, no earlier than the last; NULL if the page is full. */
uint8_t *page_builder_add(struct page_builder *builder, uint64_t time, uint32_t size);

/* A whole page with one `gap` or `device_gap` event, after which more may be added. */
struct page_builder page_builder_start_gap(struct page *page, uint64_t time, uint16_t type,
                                           int32_t tid, uint64_t lost);
