// SPDX-License-Identifier: MIT
/* Which elements a kernel touches through a pointer, as an `indexing` event stores it. */
#pragma once

/* A work-item's own element is the one at its global id in the first dimension. */
enum indexing {
    INDEXING_UNKNOWN,
    INDEXING_SOME_ITEMS, /* a work-item touches its own element or none */
    INDEXING_EVERY_ITEM, /* each work-item touches its own element, and no other */
};
