// SPDX-License-Identifier: MIT
/* A kernel with all that it is launched with, and launches that one call makes together. */
#pragma once

#include "inproc/tracer/cuda/arguments.h"

struct held_kernel {
    const struct layout *layout;
    struct launch_shape shape;
    struct given_arguments arguments;
    CUfunction function;
    CUgraphNode node; /* in a graph: its own, or that of the child graph which it is in */
    bool disabled;
};

/* Makes the call. They have one end and one time, that of `stream`, and no values. */
void launch_together(struct call *call, CUstream stream, const struct held_kernel *kernels,
                     size_t count);
