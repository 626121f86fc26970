// SPDX-License-Identifier: MIT
/*
 * Which launches without a symptom are kept, to be replayed in search of one; docs/explain.md lists
 * them. One that is no sample takes a place among its kernel's, until a later launch takes that:
 * as the newest, or as the one with the least or the greatest value of an integer or an index.
 */
#pragma once

#include "inproc/tracer/values/footprint.h"
#include "shared/arena/stash.h"

#define INDEX_BUFFERS 4    /* of one launch, that are looked into */
#define PLACES_OF_A_KIND 4 /* for the extremes of arguments, and for those of index buffers */
#define SAMPLING_PLACES (1 + 2 * PLACES_OF_A_KIND)

/* What is known of an integer argument, or of the elements of an index buffer. */
struct sampled_integer {
    struct extreme {
        int64_t value;
        uint64_t changes;
        unsigned place; /* of the launch that had it; or 0 */
    } extremes[2];      /* the second is the greatest */
    uint32_t seen[8];   /* hashes of its first values, or contents */
    uint8_t seen_count;
};

/* Under the session lock. All zero is a kernel that has not been launched. */
struct sampled_kernel {
    uint64_t launches;
    uint32_t shapes[32];
    uint8_t shape_count, places_given[2];
    struct sampled_integer arguments[FOOTPRINT_INTEGERS], buffers[INDEX_BUFFERS];
};

/* One launch. */
struct sampled_launch {
    enum stash_sample sample;
    unsigned place;   /* 0 is the newest launch's */
    uint64_t rarity;  /* how often the rarest extreme that it moved has moved; or UINT64_MAX */
    bool is_novel;    /* in its sizes, a number or the contents of an index buffer */
    bool is_surprise; /* and that has seldom changed */
    bool is_due;      /* by its number alone */
    uint64_t bytes, began;
    /* The buffers of integers that it only reads, and so may index with. */
    struct index_buffer {
        uint16_t region;
        uint8_t scalar;
    } buffers[INDEX_BUFFERS];
    uint8_t buffer_count;
};

/* Both take the session lock. `shape` is a hash of the launch's sizes, and `bytes` its slot's size.
 */
struct sampled_launch sampling_begin(struct sampled_kernel *kernel,
                                     const struct footprint *footprint, uint64_t shape,
                                     uint64_t bytes);

/* Settles `sample` and `place`, once the launch has ended and its inputs are in `entry`. */
void sampling_end(struct sampled_kernel *kernel, struct sampled_launch *candidate,
                  const struct stash_entry *entry);

/* Counts up to `limit`, and returns whether there was room. */
static inline bool count_within(uint8_t *count, size_t limit)
{
    return *count < limit && ++*count;
}
