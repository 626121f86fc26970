// SPDX-License-Identifier: MIT
#include "util/distribution.h"

#include "util/alloc.h"

#include <stdlib.h>

/* A bucket is identified by a value's leading bits and by its magnitude, as in a float. */
#define FINE_BITS 7
#define FINE (1u << FINE_BITS)
#define BUCKETS ((size_t)(64 - FINE_BITS + 1) * FINE)

static size_t bucket_of(uint64_t value)
{
    unsigned shift = value < FINE ? 0 : 63 - FINE_BITS - (unsigned)__builtin_clzll(value);

    return (size_t)shift * FINE + (value >> shift);
}

static uint64_t middle_of(size_t bucket)
{
    unsigned shift = bucket < FINE ? 0 : (unsigned)(bucket / FINE - 1);

    return ((bucket - (size_t)shift * FINE) << shift) + ((1ull << shift) >> 1);
}

void distribution_add(struct distribution *distribution, uint64_t value)
{
    distribution->total += value;
    if (distribution->count < DISTRIBUTION_EXACT) {
        *APPEND(distribution->samples, distribution->count) = value;
        return;
    }
    if (!distribution->buckets) {
        distribution->buckets = xzalloc(BUCKETS * sizeof *distribution->buckets);
        for (size_t i = 0; i < distribution->count; i++)
            distribution->buckets[bucket_of(distribution->samples[i])]++;
        free(distribution->samples);
        distribution->samples = NULL;
    }
    distribution->buckets[bucket_of(value)]++;
    distribution->count++;
}

static int ascending(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

    return (first > second) - (first < second);
}

uint64_t distribution_percentile(struct distribution *distribution, unsigned percent)
{
    uint64_t rank = max_u64((distribution->count * percent + 99) / 100, 1);
    size_t bucket = 0;

    if (distribution->count == 0)
        return 0;
    if (!distribution->buckets) {
        qsort(distribution->samples, distribution->count, sizeof(uint64_t), ascending);
        return distribution->samples[rank - 1];
    }
    while (distribution->buckets[bucket] < rank)
        rank -= distribution->buckets[bucket++];
    return middle_of(bucket);
}

void distribution_free(struct distribution *distribution)
{
    free(distribution->samples);
    free(distribution->buckets);
}
