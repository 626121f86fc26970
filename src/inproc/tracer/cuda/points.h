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
 * Sets the scopes for kernels with trace points. Call it after stream_command_arrange(), before the
 * command's event. `number` is that of a single launch, or else 0. The result may be NULL.
 */
struct points_launch *cuda_points_prepare(struct stream_command *command,
                                          const struct launch_params *kernels, size_t count,
                                          uint64_t number);

/* Replaces stream_command_run() if cuda_points_prepare() has returned a launch. */
bool cuda_points_run(struct stream_command *command, struct points_launch *launch);
