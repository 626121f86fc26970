// SPDX-License-Identifier: MIT
/* A lane's items as a fixed number of buckets, which widen as time goes on. All zero is empty. */
#pragma once

#include "tool/analysis/export/timeline.h"

#define DENSITY_BUCKETS 512

struct density {
    unsigned shift; /* a bucket is 2 to this power nanoseconds wide */
    /* The time that is covered, with 1 for an instant; or of a counter, its highest value. */
    int64_t buckets[DENSITY_BUCKETS];
    bool is_used[DENSITY_BUCKETS];
};

/* The first bucket begins at `from`, and takes what is earlier too. */
void density_add(struct density *density, uint64_t from, const struct item *item);

/* Members of a JSON object. */
void density_add_json(struct text *out, const struct density *density);
