// SPDX-License-Identifier: MIT
/* Reads the values that one run of a command buffer has left in its stages, and records them. */
#pragma once

#include "inproc/tracer/opencl/batch.h"
#include "inproc/tracer/opencl/command.h"

/*
 * Makes the snapshot that is to be taken after the command, and adds to `command->digests` so that
 * the command counts all of its `values` events. `turns` has one for each launch. Without a shadow,
 * the snapshot has nothing to read, and its events say that. NULL if there is nothing to do.
 */
struct snapshot *batch_values_plan(struct command *command, const struct batch_contents *contents,
                                   const struct launch_ids *turns);
