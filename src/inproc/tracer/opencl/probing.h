// SPDX-License-Identifier: MIT
/* Describes OpenCL's commands for the USDT probes. */
#pragma once

#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/probes.h"

/* NULL without memory. `queue` may be NULL. */
struct probed *probing_begin(struct call *call, cl_command_queue queue);

void probing_describe_launch(struct probed *probed, const struct route *route, cl_kernel handle,
                             struct span global_sizes);
/* Also corrects `transfer->bytes` for an image that flyrec does not know. */
void probing_describe_transfer(struct probed *probed, const struct route *route,
                               struct transfer_request *transfer);
