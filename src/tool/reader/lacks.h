// SPDX-License-Identifier: MIT
/* The ways in which a trace can be incomplete. Each analysis tests those that matter to it. */
#pragma once

#include "tool/reader/catalog.h"
#include "tracedat/reader.h"

enum lack {
    LACKS_DAMAGED_PART = 1 << 0, /* the file is damaged or truncated; trace->problem says how */
    LACKS_LOST_EVENTS = 1 << 1,  /* events of calls or commands; the gaps are marked */
    LACKS_OUTSIDE_WINDOW =
        1 << 2,                /* it was recorded with --delay or --duration, or by a visit of -p */
    LACKS_END = 1 << 3,        /* the recording stopped while the program ran on */
    LACKS_START = 1 << 4,      /* the first events were delayed, overwritten or evicted */
    LACKS_PAGES = 1 << 5,      /* pages were overwritten, damaged, or cut by a size cap */
    LACKS_DESELECTED = 1 << 6, /* the recording left out some commands, or calls that order them */
    LACKS_UNTRACED_CALLS = 1 << 7, /* the program got a function that flyrec has no wrapper for */
    LACKS_REDACTED_VALUES = 1 << 8,
    LACKS_LIFETIMES =
        1 << 9, /* -p came or went while the program ran, so objects outlive the trace */
};

/* Some calls or commands of the run are missing, because of a loss or of a time window. */
#define LACKS_HISTORY (LACKS_LOST_EVENTS | LACKS_OUTSIDE_WINDOW)

/* Returns a set of enum lack. The catalog must have seen all events. `trace` is NULL when live. */
unsigned what_is_lacking(const struct catalog *catalog, const struct trace *trace);
