// SPDX-License-Identifier: MIT
/* Reads an arena's rings while they are written, for several readers and a recording at once. */
#pragma once
#include "tool/collect/feed.h"
#include "tool/collect/recording.h"
#include "tool/collect/tail.h"

#define RECEIVER_MAX_FEEDS 3

/* Set the first five, and zero the rest. */
struct receiver {
    struct drain *drain;
    struct recording *recording; /* whose drain that is; or NULL */
    bool only_looks;             /* another drain will read the same events */
    struct feed *feeds[RECEIVER_MAX_FEEDS];
    size_t feed_count;
    struct tail *tail; /* optional */
    uint64_t until;    /* the feeds have all events up to here */
    struct page *batch;
};

/* Takes a batch from each stream. Returns whether there is more already. */
bool receiver_poll(struct receiver *receiver);

void receiver_free(struct receiver *receiver);
