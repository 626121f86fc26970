// SPDX-License-Identifier: MIT
/* Compresses chunks of pages, on several processors when there are several chunks. */
#pragma once

#include "util/text.h"

#define PACKER_CHUNKS 8
#define PACKER_THREADS 4

/* Start from a zeroed struct. */
struct packer {
    struct span plain[PACKER_CHUNKS]; /* set by the caller */
    struct text packed[PACKER_CHUNKS];
    void *compressors[PACKER_THREADS];
    unsigned backlogs; /* the number of runs that had PACKER_CHUNKS chunks */
    bool skimming_pays;
    bool must_keep_up; /* set by the caller if the source drops events instead of waiting */
};

/* Compresses the first `count` chunks. No thread outlives the call. False without memory. */
bool packer_run(struct packer *packer, size_t count);

void packer_free(struct packer *packer);
