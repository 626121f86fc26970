// SPDX-License-Identifier: MIT
/* The memory that a launch can reach: its arguments, and what the program says they point to. */
#pragma once
#include "inproc/tracer/objects/kernel.h"

struct footprint_region {
    struct memory memory; /* a copy; of memory with an address, the whole allocation */
    uint64_t start;       /* where in that the argument points */
    uint32_t argument;    /* past the kernel's last for memory that is reached through pointers */
    bool writable;
    struct element element;
    void *staging[2]; /* in a command buffer, the buffers that keep it from before and after */
};

struct footprint {
    const struct signature *signature;
    uint32_t build;
    bool reaches_host, shares_with_host;
    size_t count;
    const char *unsupported, *doubt; /* see tool/cases/capture/case.h */
    struct footprint_region regions[];
};

/* One block on the heap, with room for one more region; NULL without memory. */
struct footprint *footprint_of(const struct kernel *kernel);

/* Whether the host can write to any of it while the launch runs; see
 * inproc/tracer/values/hidden_dependencies.h. */
bool kernel_shares_with_host(const struct kernel *kernel);

/* For a launch that is not inspected: it may have written anywhere. */
void kernel_assume_written(const struct kernel *kernel);
void footprint_assume_written(const struct footprint *footprint);
