// SPDX-License-Identifier: MIT
/* The parameters of one kernel launch, and calls that launch several kernels at once. */
#pragma once

#include "inproc/tracer/cuda/arguments.h"

struct launch_params {
    const struct cuda_layout *layout;
    struct launch_shape shape;
    struct given_arguments arguments;
    CUfunction function;
    CUgraphNode node;        /* in a graph: its own, or that of the child graph which it is in */
    struct definition *site; /* in a graph: where it was recorded; held, or NULL */
    bool disabled;
};

/* Makes a call that launches all `kernels`. They share one end and one time, and have no values. */
void launch_together(struct call *call, CUstream stream, const struct launch_params *kernels,
                     size_t count);
