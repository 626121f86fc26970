// SPDX-License-Identifier: MIT
/* Reads an arena's rings while they are written, for several readers and a recording at once. */
#pragma once
#include "tool/collect/feed.h"
#include "tool/collect/recent_pages.h"
#include "tool/collect/recording.h"

#define RECEIVER_MAX_FEEDS 3

struct receiver {
    /* Set by the caller: */
    struct drain *drain;
    struct recording *recording; /* NULL, or the recording that owns `drain` */
    bool only_looks;             /* release no pages, since another drain reads them too */
    struct feed *feeds[RECEIVER_MAX_FEEDS];
    size_t feed_count;

    struct recent_pages *tail; /* optional */
    uint64_t until;            /* the feeds have all events up to here */
    struct page *batch;
};

/* Takes a batch from each stream. Returns whether more pages are waiting. */
bool receiver_poll(struct receiver *receiver);

void receiver_free(struct receiver *receiver);
