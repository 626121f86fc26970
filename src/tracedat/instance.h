// SPDX-License-Identifier: MIT
/* One of a file's buffers: a stream for each CPU, with a clock and a size of page in common. */
#pragma once

#include "tracedat/container.h"

#define CLOCK_NAME_BYTES 32

/* Where one CPU's pages lie. */
struct cpu_extent {
    uint32_t cpu;
    uint64_t offset, size;
};

struct instance {
    char *name;     /* "" for the top one */
    uint32_t index; /* the top one is 0, and is there even if the file has none */
    char clock[CLOCK_NAME_BYTES];
    bool in_ticks; /* its times are not nanoseconds */
    bool compressed;
    bool recorded; /* its pages are flyrec's, with trailers */
    uint32_t page_size;
    uint64_t offset; /* of its section; in version 6, of its table of CPUs */
    struct cpu_extent *extents;
    size_t extent_count;
};
