// SPDX-License-Identifier: MIT
/* What flyrec has to know of a device and its platform before it makes calls of its own. */
#pragma once

#include "inproc/tracer/device_clock.h"
#include "inproc/tracer/identity.h"
#include "inproc/tracer/opencl/quirks.h"

#define MAX_DEVICES 64 /* of a context or a program */

struct device {
    struct device_choice choice;
    const struct route *route;
    cl_device_id handle, root; /* `root` differs for a sub-device */
    cl_platform_id platform;
    struct device_clock clock;
    cl_device_svm_capabilities svm;
    cl_uint compute_units;
    bool is_cpu;
    bool has_argument_info; /* OpenCL 1.2 or later */
    unsigned quirks;
};

/* Records the device's identity the first time. `handle` must be valid. NULL without memory. */
struct device *device_of(const struct route *route, cl_device_id handle);

/* The first device of a context; NULL if the context is not known to be valid. */
struct device *device_of_context(const struct route *route, cl_context context);

/* A hash of the numbers of the context's devices; 0 if they are not known. */
uint64_t context_hash_devices(const struct route *route, cl_context context);
