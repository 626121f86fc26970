// SPDX-License-Identifier: MIT
/* What launches have in common, whether they are queued directly or in a command buffer. */
#pragma once
#include "inproc/tracer/opencl/command.h"

struct geometry {
    cl_uint dimensions;
    const size_t *offset, *global, *local;
};

/* The offset, global size or local size, as a launch event stores it. `sizes` may be NULL. */
struct span sizes_of(const size_t *sizes, cl_uint dimensions);

/* The part of an inspection's plan that comes from the command. Its queue must be known. */
struct inspection_plan launch_plan(const struct opencl_command *command);
