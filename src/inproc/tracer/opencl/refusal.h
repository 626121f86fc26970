// SPDX-License-Identifier: MIT
/*
 * Says which rule of OpenCL a refused call has broken, with the numbers, in a `warning` event. The
 * rules are tested only after the runtime has refused the call, and only those that its status
 * allows, so a runtime that is more lenient than the specification causes no warning. The runtime
 * is asked only about objects that the program still holds.
 */
#pragma once

#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/opencl/platform.h"

void refusal_explain(const struct call *call);

/* refusal_of_kernel.c */
void refusal_explain_launch(const struct call *call);
void refusal_explain_argument(const struct call *call);

/* A numeric property that has `size` bytes; 0 if `device` is NULL, or the runtime does not say. */
uint64_t device_limit(const struct call *call, const struct device *device, cl_device_info name,
                      size_t size);

/* Records the cause of the call's failure. */
#define BLAME(call, ...) \
    session_warn((call)->command ? (int64_t)(call)->command : OBJECT_NONE, __VA_ARGS__)
