// SPDX-License-Identifier: MIT
#include "intercept/opencl/quirks.h"

static const struct {
    const char *platform;
    unsigned quirks;
} known[] = {
    {"Portable Computing Language", QUIRK_CALLS_IN_CALLBACKS | QUIRK_LINKS_ARGUMENT_INFO},
    {"Oclgrind", QUIRK_CALLS_IN_CALLBACKS | QUIRK_RUNS_IN_CALLER | QUIRK_ALWAYS_PROFILES},
    {"Intel(R) OpenCL", QUIRK_CALLS_IN_CALLBACKS},
    {"rusticl", QUIRK_LOCKS_EVENTS | QUIRK_FORGETS_FLUSHED},
};

unsigned quirks_of_device(const struct route *route, cl_device_id device)
{
    cl_platform_id platform;
    char name[64];

    if (REAL(route, clGetDeviceInfo)(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform,
                                     NULL) ||
        REAL(route, clGetPlatformInfo)(platform, CL_PLATFORM_NAME, sizeof name, name, NULL))
        return 0;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(name, known[i].platform) == 0)
            return known[i].quirks;
    return 0;
}

unsigned quirks_of_queue(const struct route *route, cl_command_queue queue)
{
    cl_device_id device;

    if (REAL(route, clGetCommandQueueInfo)(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device,
                                           NULL))
        return 0;
    return quirks_of_device(route, device);
}
