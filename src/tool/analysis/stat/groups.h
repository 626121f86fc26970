// SPDX-License-Identifier: MIT
/* Launches summed up by where they come from: `flyrec stat --by`. */
#pragma once

#include "tool/reader/filter.h"
#include "tool/reader/sites.h"

enum grouping {
    BY_NOTHING,
    BY_SITE,
    BY_RANGE,
};

struct group {
    uint32_t site;     /* by site; 0 if it is not known */
    const char *range; /* by range; NULL outside any */
    char *kernel;
    uint64_t launches, device_ns;
};

/* Set the first two, and zero the rest. */
struct groups {
    enum grouping by;
    struct sites *sites;
    struct map rows;
};

/* For an operation that has passed the filter. `range` must outlive the groups. */
void groups_add(struct groups *groups, const struct filter *filter,
                const struct operation *operation, const char *range);

/* On the heap, with the most time first. */
struct group **groups_sorted(const struct groups *groups);

void groups_free(struct groups *groups);
