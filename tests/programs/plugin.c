// SPDX-License-Identifier: MIT
/* Linked with OpenCL, and loaded at run time like a Python module. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

cl_int plugin_platforms(cl_uint capacity, cl_platform_id *platforms, cl_uint *count);

__attribute__((visibility("default"))) cl_int
plugin_platforms(cl_uint capacity, cl_platform_id *platforms, cl_uint *count)
{
    return clGetPlatformIDs(capacity, platforms, count);
}
