// SPDX-License-Identifier: MIT
/* The memory that a launch can reach: its arguments, and what the program says they point to. */
#pragma once
#include "inproc/tracer/objects/kernel.h"

struct region {
    struct memory memory; /* a copy; of memory with an address, the whole allocation */
    uint64_t start;       /* where in that the argument points */
    uint32_t argument;    /* past the kernel's last for memory that is reached through pointers */
    bool writable;
    struct element element;
    void *stages[2]; /* in a command buffer, the buffers that keep it from before and after */
};

struct reach {
    const struct signature *signature;
    uint32_t build;
    bool reaches_host, shares_with_host;
    size_t count;
    const char *unsupported, *doubt; /* see tool/cases/capture/case.h */
    struct region regions[];
};

/* One block on the heap, with room for one more region; NULL without memory. */
struct reach *reach_of(const struct kernel *kernel);

/* Whether the host can write to any of it while the launch runs; see
 * inproc/tracer/values/hazards.h. */
bool kernel_shares_with_host(const struct kernel *kernel);

/* For a launch that is not inspected: it may have written anywhere. */
void kernel_assume_written(const struct kernel *kernel);
void reach_assume_written(const struct reach *reach);
