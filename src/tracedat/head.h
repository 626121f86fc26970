// SPDX-License-Identifier: MIT
/*
 * All of a trace.dat file that precedes its streams. It comes first, options included, so that a
 * file that was cut short still says what it holds.
 */
#pragma once

#include "tracedat/container.h"
#include "tracedat/format.h"

struct stream_extent {
    uint32_t chunks;
    uint64_t bytes; /* of the chunks with their headers */
    uint64_t
        offset; /* set by head_write(): where the 32-bit count goes, and the chunks behind it */
};

struct trace_head {
    const struct formats *formats;
    const struct text *tasks; /* lines of "tid name" */
    const struct text *facts;
    struct stream_extent *streams;
    size_t stream_count;
};

void head_write(const struct trace_head *head, struct text *out);
