// SPDX-License-Identifier: MIT
/*
 * Nothing can be queued between the commands of a command buffer once it is recorded. So to inspect
 * a launch there, copies into buffers of flyrec's own are recorded around it.
 */
#pragma once
#include "intercept/opencl/call.h"
#include "intercept/opencl/platform.h"
#include "intercept/reach.h"

#define STAGES_BUDGET (1ull << 30) /* of the device's memory, for all command buffers */

/* In place of call_forward() for clCommandNDRangeKernelKHR. Sets the stages that can be had. */
void stages_record_launch(struct call *call, cl_command_queue queue, struct reach *reach);

void stages_release(const struct route *route, struct reach *reach);
