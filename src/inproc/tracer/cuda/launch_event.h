// SPDX-License-Identifier: MIT
/* Records the `launch` event of a kernel. */
#pragma once

#include "inproc/tracer/cuda/command.h"
#include "inproc/tracer/cuda/launch.h"

void launch_event_record(const struct stream_command *command, const struct bound_kernel *bound,
                         const struct launch_shape *shape, struct launch_ids turn);

/*
 * The same in one pass over the program's arguments. False, with nothing done, if any is out of the
 * ordinary.
 */
bool launch_event_record_directly(const struct stream_command *command,
                                  const struct held_kernel *kernel, struct launch_ids turn);
