// SPDX-License-Identifier: MIT
/* How much of each channel's history a trace holds. It is stored as the metadata `channel`. */
#pragma once

#include "shared/arena/arena.h"
#include "tracedat/container.h"

#define LEVEL_UNKNOWN (-2)

/* Values of the metadata `stopped`, which means that the trace ends before the program did. */
#define STOPPED_AT_DETACH "a signal to flyrec" /* which has left a program that runs on */
#define STOPPED_AT_CAP "the size cap"
#define STOPPED_AT_WINDOW "the end of --duration"

/* How many of the `lost` events were dropped, as opposed to overwritten or cut by a size cap. */
static inline uint64_t dropped_events(const struct metadata *metadata, uint64_t lost)
{
    return lost - min_u64(lost, metadata_number(metadata, META_OVERWRITTEN) +
                                    metadata_number(metadata, META_EVICTED) +
                                    metadata_number(metadata, META_PAST_CAP));
}

struct channel_history {
    int level; /* when the trace was written */
    bool frozen;
    uint64_t overwritten;   /* events */
    uint64_t complete_from; /* no event after this time was overwritten */
    char channel[CHANNEL_NAME_BYTES];
};

void history_store(struct metadata *metadata, const struct channel_history *history);

/* Start with a NULL `place`. Returns false when there are no more. */
bool history_next(const struct metadata *metadata, const char **place,
                  struct channel_history *history);
