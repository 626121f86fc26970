// SPDX-License-Identifier: MIT
/*
 * Keeps a trace under a size. It knows each chunk of the spool, and when that has twice the size,
 * or at the end, writes a new one with the chunks that fit. Definitions are always kept.
 */
#pragma once
#include "tool/collect/spool.h"

struct cap_chunk;

/* Set the first two, and zero the rest. */
struct cap {
    uint64_t bytes; /* 0 for none */
    bool evicts;    /* the oldest; otherwise the newest are left out */
    struct cap_chunk *chunks;
    size_t count;
    struct map streams;
    uint64_t trimmed_bytes; /* of the spool, when it was last written anew */
    uint64_t removed;       /* events */
    uint64_t marks;         /* events that say so */
};

/* Like spool_add(). */
bool cap_add(struct cap *cap, struct spool *spool, uint32_t ring, bool is_definition,
             const struct page *pages, size_t count);

/* Without eviction: whether nothing more will fit. */
bool cap_is_reached(const struct cap *cap, const struct spool *spool);

/* Makes the spool one that gives a trace of at most the size, with a head of `head_bytes`. */
bool cap_finish(struct cap *cap, struct spool *spool, uint64_t head_bytes);

void cap_free(struct cap *cap);
