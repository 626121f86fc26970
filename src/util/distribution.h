// SPDX-License-Identifier: MIT
/* Quantiles in bounded memory: exact for the first samples, and within 0.4% past those. */
#pragma once

#include "shared/base/basics.h"

#define DISTRIBUTION_EXACT 4096

/* A zeroed struct is empty. */
struct distribution {
    uint64_t count, total;
    uint64_t *samples; /* up to DISTRIBUTION_EXACT values */
    uint64_t *buckets; /* a histogram, which replaces `samples` past that count */
};

void distribution_add(struct distribution *distribution, uint64_t value);

/* The smallest value that `percent` of the samples do not exceed; 0 if there are none. */
uint64_t distribution_percentile(struct distribution *distribution, unsigned percent);

void distribution_free(struct distribution *distribution);
