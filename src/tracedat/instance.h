// SPDX-License-Identifier: MIT
/* An ftrace instance: one stream for each CPU, all with the same clock and page size. */
#pragma once

#include "tracedat/container.h"

#define CLOCK_NAME_BYTES 32

/* Where one CPU's pages lie. */
struct cpu_extent {
    uint32_t cpu;
    uint64_t offset, size;
};

struct instance {
    char *name;     /* "" for the top instance */
    uint32_t index; /* 0 is the top instance, which exists even if the file lists none */
    char clock[CLOCK_NAME_BYTES];
    bool in_ticks; /* its times are not nanoseconds */
    bool compressed;
    bool recorded; /* its pages are flyrec's, with trailers */
    uint32_t page_size;
    uint64_t offset; /* of its section; in version 6, of its table of CPUs */
    struct cpu_extent *extents;
    size_t extent_count;
};
