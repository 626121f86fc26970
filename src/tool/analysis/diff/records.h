// SPDX-License-Identifier: MIT
/*
 * A list of records that is kept compressed, in blocks. Launches repeat one another but for a few
 * digests, so a long run takes little memory.
 */
#pragma once

#include "util/text.h"

#define RECORDS_CACHED_BLOCKS 16

/* All zero is empty. */
struct records {
    size_t count;

    struct record_block *blocks;
    size_t block_count;
    struct unpacked_block {
        struct text bytes;
        size_t *starts; /* of its records in `bytes` */
        size_t first, count;
    } open, cache[RECORDS_CACHED_BLOCKS];
    size_t next_evicted;
    void *compressor, *decompressor;
};

void records_add(struct records *records, struct span record);

/*
 * The record with that index, aligned to 8 bytes and padded to a multiple of 8. It is valid until
 * the next call on this list. Reading in order, or in a few places in turn, is fastest.
 */
struct span records_get(struct records *records, size_t index);

void records_free(struct records *records);
