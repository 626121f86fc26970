// SPDX-License-Identifier: MIT
/*
 * Describes CUDA's commands for the probes, and says which handlers run without a recording.
 */
#pragma once

#include "inproc/tracer/cuda/context.h"
#include "inproc/tracer/cuda/launch.h"
#include "inproc/tracer/probes.h"

/* NULL without memory. `stream` may be NULL. */
struct probed *cuda_probing_begin(struct call *call, const struct cuda_stream *stream);

void cuda_probing_describe_launch(struct probed *probed, const struct launch_params *kernel);

/* Without a recording, before transfer_measure(): finds out which addresses are a device's. */
void cuda_probing_locate(struct transfer_request *transfer);

/* An idle program's objects are followed, and its commands are not. */
enum handler_mode cuda_idle_handler_mode(const struct function *function);
