// SPDX-License-Identifier: MIT
/* Counts of foreign events, by type and by task. */
#pragma once

#include "tracedat/event.h"
#include "util/map.h"

struct foreign_total {
    const char *group; /* an event's system, or a task's instance */
    const char *name;
    int32_t tid; /* of a task */
    uint64_t count;
};

/* All zero is empty. It points into the trace. */
struct foreign_statistics {
    struct map types, tasks; /* of totals */
    struct map types_by_id;
};

void foreign_statistics_add(struct foreign_statistics *statistics, const struct event *event);

/* For one of the two maps: an array on the heap, with the greatest count first. */
struct foreign_total **foreign_totals_sorted(const struct map *totals);

void foreign_statistics_free(struct foreign_statistics *statistics);
