// SPDX-License-Identifier: MIT
/* Says which limit on blocks, grids or shared memory a refused launch is over, with the numbers. */
#pragma once

#include "inproc/tracer/cuda/launch.h"

/* Call it after the launch has failed, with no stream locked. It records a `warning` event. */
void launch_explain_refusal(struct call *call, CUcontext context,
                            const struct launch_params *kernel);
