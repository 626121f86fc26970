// SPDX-License-Identifier: MIT
/*
 * Describes CUDA's commands for the probes. Without a recording flyrec follows only contexts,
 * streams and captures, where its events must live; it asks the driver for the rest.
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

enum handler_mode cuda_probing_handler_mode(const struct function *function);
