// SPDX-License-Identifier: MIT
/* flyrec check: from a trace's events to findings. Feed it every event, in order. */
#pragma once

#include "tool/analysis/check/flaws.h"
#include "tool/reader/catalog.h"
#include "tool/reader/operation.h"
#include "tool/reader/ranges.h"
#include "tool/reader/sites.h"

struct check {
    struct flaws flaws;
    struct catalog catalog;
    struct sites sites;

    /* From check_finish(): */
    uint64_t commands, timed; /* launches and transfers */
    bool was_too_wide;        /* see ORDER_MAX_WIDTH */
    bool search_gave_up;      /* see HISTORY_MAX_STEPS */

    uint64_t gap_from; /* the earliest time at which an event may be missing, or UINT64_MAX */
    struct joiner joiner;
    struct ranges_of_threads ranges;
    struct map processes;
    struct map last_times; /* by stream */
};

/* It points into itself, so it must stay where it is. */
void check_start(struct check *check);

void check_feed(struct check *check, const struct event *event);

/* `is_partial`: events may be missing anywhere, beyond the gaps that are marked. */
void check_finish(struct check *check, bool is_partial);

/* The events' formats must be there until then. */
void check_free(struct check *check);
