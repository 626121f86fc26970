// SPDX-License-Identifier: MIT
/* The time that work-items spend in each class of events, by kernel. */
#pragma once
#include "tool/reader/catalog.h"
#include "tracedat/device_format.h"
#include "util/distribution.h"

#define CLASS_OF_REQUESTS DEVICE_CLASSES /* from the end of a submission to that of its drain */

struct class_totals {
    uint64_t begun, ended;
    struct distribution duration_ns; /* of those that have times */
};

struct device_totals {
    char *kernel; /* "" for an attached region, or a graph */
    uint64_t points, critical;
    struct class_totals classes[DEVICE_CLASSES + 1];
};

/* All zero is empty. */
struct device_statistics {
    struct map kernels, by_signature;
    struct map open;          /* beginnings, by work-item and class */
    struct map submitted;     /* by request, the oldest first */
    struct map drained_early; /* likewise: shards are read in any order */
    size_t waiting;           /* in those two */
};

/* For a device's point. */
void device_statistics_add(struct device_statistics *statistics, const struct catalog *catalog,
                           const struct event *event);

/* An array on the heap, as long as `kernels`, by name. */
struct device_totals **device_statistics_sorted(const struct device_statistics *statistics);

void device_statistics_free(struct device_statistics *statistics);
