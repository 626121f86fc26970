// SPDX-License-Identifier: MIT
/* Launches a kernel's twin in its place, and sees its records to the outlet. */
#pragma once
#include "inproc/tracer/opencl/command.h"
#include "inproc/tracer/opencl/twin.h"

/* Between command_begin() and the launch's event. `kernel` points into the call's arguments. */
void twin_launch_prepare(struct command *command, struct twin_kernel *twin, cl_kernel *kernel,
                         const struct signature *signature, uint64_t number);
