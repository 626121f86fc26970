// SPDX-License-Identifier: MIT
/* What launches have in common, whether they are queued directly or in a command buffer. */
#pragma once
#include "inproc/tracer/opencl/command.h"

struct geometry {
    cl_uint dimensions;
    const size_t *offset, *global, *local;
};

/* One of those three, as a launch's event has it. */
struct span sizes_of(const size_t *sizes, cl_uint dimensions);

/* The part of the plan that the command decides. Its queue must be known. */
struct inspection_plan launch_plan(const struct command *command);
