// SPDX-License-Identifier: MIT
/* For each launch that has not ended, the last trace point of each of its work-items. */
#pragma once

#include "tool/reader/reader.h"
#include "tracedat/device_format.h"

#define LAST_POINTS_MAX_ITEMS (1u << 18) /* in all launches together */

struct last_point {
    struct event event;
    uint8_t payload[DEVICE_PAYLOAD_MAX];
};

struct open_launch {
    struct device_origin origin; /* of its first point */
    uint64_t dropped_before;
    bool has_more_items;
    struct map items;
};

/* All zero is empty. */
struct last_points {
    struct map launches; /* by command */
    size_t items;
    uint64_t dropped;
    bool lacks_ends; /* a cap has cut the trace short, so no launch is known to be open */
};

extern const struct analysis last_points_analysis;

/* Its `print`. */
void last_points_print(void *points, struct reader *reader, struct printer *printer);

/* Arrays on the heap, as long as the maps: the oldest launch first, and the first work-item. */
struct open_launch **last_points_launches(const struct last_points *points);
struct last_point **last_points_of(const struct open_launch *launch);
