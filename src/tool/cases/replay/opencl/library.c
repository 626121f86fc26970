// SPDX-License-Identifier: MIT
#include "tool/cases/replay/opencl/library.h"

#include "util/alloc.h"

#include <dlfcn.h>
#include <stdlib.h>

struct opencl cl;
const char *opencl_loader_problem;
bool opencl_is_preloaded;

static bool load(void)
{
    opencl_is_preloaded = dlsym(RTLD_DEFAULT, "clGetPlatformIDs") != NULL;

    void *library = opencl_is_preloaded ? RTLD_DEFAULT : dlopen("libOpenCL.so.1", RTLD_NOW);

    if (!opencl_is_preloaded && !library) {
        opencl_loader_problem = xstrdup(dlerror());
        return false;
    }
#define FIND(name) cl.name = (__typeof__(name) *)dlsym(library, #name);
    REPLAY_FUNCTIONS(FIND)
    if (!cl.clGetPlatformIDs || !cl.clCreateImage)
        opencl_loader_problem = "it is older than OpenCL 1.2";
    return !opencl_loader_problem;
}

size_t opencl_find_devices(struct opencl_device **found)
{
    cl_platform_id platforms[OPENCL_MAX_PLATFORMS];
    cl_uint platform_count = 0;
    size_t count = 0;

    *found = NULL;
    if (!load() ||
        cl.clGetPlatformIDs(OPENCL_MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return 0;
    for (size_t i = 0; i < min_u64(platform_count, OPENCL_MAX_PLATFORMS); i++) {
        cl_uint device_count = 0;

        cl.clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 0, NULL, &device_count);

        cl_device_id *devices = xzalloc((device_count + 1) * sizeof(cl_device_id));

        cl.clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, device_count, devices, NULL);
        for (size_t j = 0; j < device_count; j++) {
            struct opencl_device *added = APPEND(*found, count);

            *added = (struct opencl_device){.handle = devices[j]};
            cl.clGetDeviceInfo(devices[j], CL_DEVICE_NAME, OPENCL_NAME_BYTES - 1, added->name,
                               NULL);
            cl.clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, OPENCL_NAME_BYTES - 1,
                                 added->platform, NULL);
        }
        free(devices);
    }
    return count;
}
