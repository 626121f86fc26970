// SPDX-License-Identifier: MIT
/*
 * Compresses chunks of pages, on several processors when there are several chunks. A long stream
 * goes through pack/matcher.h, as long as that does nearly as well as zstd.
 */
#pragma once

#include "util/text.h"

#define PACKER_CHUNKS 8
#define PACKER_THREADS 4

/* What has been learnt about one stream's pages. Start from a zeroed struct. */
struct packing {
    uint64_t chunks;
    uint64_t next_trial;  /* the number of `chunks` at which zstd sets `page_budget` again */
    uint64_t page_budget; /* what the matcher may make of a page, in bytes; 0 if it is not used */
};

/* Start from a zeroed struct. */
struct packer {
    struct span plain[PACKER_CHUNKS]; /* whole pages, set by the caller */
    struct text packed[PACKER_CHUNKS];
    struct compressors {
        void *zstd;
        struct zstd_block *block;
    } compressors[PACKER_THREADS];
    bool must_keep_up; /* set by the caller if the source drops events instead of waiting */
};

/*
 * Compresses the first `count` chunks, which are of one stream. No thread outlives the call. False
 * without memory.
 */
bool packer_run(struct packer *packer, struct packing *packing, size_t count);

void packer_free(struct packer *packer);
