// SPDX-License-Identifier: MIT
/* Compresses chunks of pages, on several processors when there are several chunks. */
#pragma once

#include "util/text.h"

#define PACKER_CHUNKS 8
#define PACKER_THREADS 4

/* Start it as all zeros. */
struct packer {
    struct span plain[PACKER_CHUNKS]; /* set by the caller */
    struct text packed[PACKER_CHUNKS];
    void *compressors[PACKER_THREADS];
    unsigned backlogs; /* runs with all chunks */
    bool skimming_pays;
    bool must_keep_up; /* set by the caller: their writer cannot wait, and would drop events */
};

/* Packs the first `count`. No thread outlives the call. False without memory. */
bool packer_run(struct packer *packer, size_t count);

void packer_free(struct packer *packer);
