// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/revisions.h"

#include "inproc/tracer/opencl/platform.h"

#include <stdlib.h>

static cl_version version_on_device(const struct route *route, cl_device_id device,
                                    const char *extension)
{
    const cl_device_info query = CL_DEVICE_EXTENSIONS_WITH_VERSION;
    cl_version version = 0;
    size_t size = 0;

    if (REAL(route, clGetDeviceInfo)(device, query, 0, NULL, &size) != CL_SUCCESS || size == 0)
        return 0;

    cl_name_version *extensions = malloc(size);

    if (extensions && REAL(route, clGetDeviceInfo)(device, query, size, extensions, NULL) == 0)
        for (size_t i = 0; i < size / sizeof *extensions; i++)
            if (strcmp(extensions[i].name, extension) == 0)
                version = extensions[i].version;
    free(extensions);
    return version;
}

/* 0 if none of the platform's devices has the extension. */
static cl_version version_of(const struct route *route, cl_platform_id platform,
                             const char *extension)
{
    cl_device_id devices[MAX_DEVICES];
    cl_version version = 0;
    cl_uint count = 0;

    if (!platform || !REAL(route, clGetDeviceIDs) || !REAL(route, clGetDeviceInfo))
        return 0;
    REAL(route, clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count);
    for (size_t i = 0; i < min_u64(count, MAX_DEVICES) && !version; i++)
        version = version_on_device(route, devices[i], extension);
    return version;
}

enum function_index function_revision(const struct route *route, cl_platform_id platform,
                                      const char *name)
{
    enum function_index first = function_named(name, 0);
    enum function_index revised =
        first < FUNCTION_COUNT ? function_named(name, first + 1) : FUNCTION_COUNT;

    if (revised == FUNCTION_COUNT)
        return first;

    cl_version version = first == FN_clUpdateMutableCommandsKHR
                             ? version_of(route, platform, "cl_khr_command_buffer_mutable_dispatch")
                             : 0;

    if (version)
        return version >= CL_MAKE_VERSION(0, 9, 2) ? revised : first;
    /* This also serves a driver that has the update function, but no device that supports it. */
    version = version_of(route, platform, "cl_khr_command_buffer");
    if (!version)
        return FUNCTION_COUNT;
    return version >= CL_MAKE_VERSION(0, 9, 5) ? revised : first;
}
