// SPDX-License-Identifier: MIT
/* Records the `launch` event of a kernel. */
#pragma once

#include "inproc/tracer/cuda/command.h"
#include "inproc/tracer/cuda/launch.h"

void launch_event_record(const struct stream_command *command, const struct bound_kernel *bound,
                         const struct launch_shape *shape, struct launch_ids ids);

/* The fast path, without binding. False, with nothing recorded, if an argument needs the other. */
bool launch_event_record_directly(const struct stream_command *command,
                                  const struct launch_params *kernel, struct launch_ids ids);
