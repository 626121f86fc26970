// SPDX-License-Identifier: MIT
/*
 * Keeps a trace under a size limit. When the spool reaches twice the limit, and at the end, it is
 * rewritten with only the chunks that fit. Definitions are always kept.
 */
#pragma once
#include "tool/collect/spool.h"

struct cap_chunk;

struct cap {
    /* Set by the caller: */
    uint64_t bytes; /* the limit; 0 for none */
    bool evicts;    /* drop the oldest chunks; otherwise the newest */

    struct cap_chunk *chunks;
    size_t count;
    struct map streams;
    uint64_t trimmed_bytes; /* the spool's size after the last rewrite */
    uint64_t removed;       /* events */
    uint64_t marks;         /* gap events added in their place */
};

/* Replaces spool_add() for a recording with a limit. */
bool cap_add(struct cap *cap, struct spool *spool, uint32_t ring, bool is_definition,
             const struct page *pages, size_t count);

/* Without eviction: whether nothing more will fit. */
bool cap_is_reached(const struct cap *cap, const struct spool *spool);

/* Trims the spool so that the trace, with a head of `head_bytes`, is within the limit. */
bool cap_finish(struct cap *cap, struct spool *spool, uint64_t head_bytes);

void cap_free(struct cap *cap);
