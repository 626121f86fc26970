// SPDX-License-Identifier: MIT
/* How much of each channel's history a trace holds. It is stored as the fact `channel`. */
#pragma once

#include "arena/arena.h"
#include "tracedat/container.h"

#define LEVEL_UNKNOWN (-2)

struct history {
    int level; /* when the trace was written */
    bool frozen;
    uint64_t overwritten;   /* events */
    uint64_t complete_from; /* no event after this time was overwritten */
    char channel[CHANNEL_NAME_BYTES];
};

void history_store(struct text *facts, const struct history *history);

/* Start with a NULL `place`. Returns false when there are no more. */
bool history_next(const struct text *facts, const char **place, struct history *history);
