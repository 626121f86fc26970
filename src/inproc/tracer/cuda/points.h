// SPDX-License-Identifier: MIT
/*
 * Trace points in CUDA. A kernel takes its scope from a variable of its module, which is set in the
 * stream ahead of each launch.
 */
#pragma once
#include "inproc/tracer/cuda/command.h"
#include "inproc/tracer/cuda/launch.h"

/* Whether the module of a function or a kernel has that variable. It may load the module. */
bool cuda_has_points(CUfunction handle, bool is_kernel);

/*
 * Between stream_command_arrange() and the command's event, for kernels of which some have points.
 * `number` is that of a launch by itself, or else 0. The result may be NULL.
 */
struct pointed_launch *cuda_points_prepare(struct stream_command *command,
                                           const struct held_kernel *kernels, size_t count,
                                           uint64_t number);

/* In place of stream_command_run(). */
bool cuda_points_run(struct stream_command *command, struct pointed_launch *launch);
