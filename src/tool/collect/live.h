// SPDX-License-Identifier: MIT
/*
 * Reads an arena's rings while they are written, as one sequence of events in time order, without
 * queueing pages.
 */
#pragma once

#include "tool/collect/recent_pages.h"
#include "tracedat/merge.h"

struct live_source;

struct live {
    struct drain *drain;
    struct recent_pages *tail; /* optional */
    struct merge merge;
    struct live_source **sources;
    size_t count;
    uint64_t until; /* the events of this round go up to here */
};

void live_start(struct live *live, struct arena *arena);

/* Begins a round. The last one takes all that is left. */
void live_poll(struct live *live, bool last);

/* The round's next event, valid until the next call; NULL when the round is over. */
const struct event *live_next(struct live *live);

void live_close(struct live *live);
