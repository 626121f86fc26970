// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/quirks.h"

#include "shared/base/affix.h"

static const struct {
    const char *platform;
    const char *driver; /* how its version begins */
    unsigned quirks;
} known[] = {
    {"Portable Computing Language", "",
     QUIRK_CALLS_IN_CALLBACKS | QUIRK_LINKS_ARGUMENT_INFO | QUIRK_KEEPS_ADDRESSES |
         QUIRK_FREES_UNDER_CONTENTION},
    {"Oclgrind", "", QUIRK_CALLS_IN_CALLBACKS | QUIRK_RUNS_IN_CALLER | QUIRK_ALWAYS_PROFILES},
    {"Intel(R) OpenCL", "", QUIRK_CALLS_IN_CALLBACKS | QUIRK_LOSES_FAILURES},
    {"rusticl", "", QUIRK_LOCKS_EVENTS | QUIRK_FORGETS_FLUSHED | QUIRK_ENDS_BY_FLUSH},
    {"rusticl", "22.", QUIRK_ALWAYS_PROFILES},
};

unsigned quirks_of_device(const struct route *route, cl_device_id device)
{
    clGetDeviceInfo_real *ask = REAL(route, clGetDeviceInfo);
    cl_platform_id platform;
    char name[64], driver[256] = "";
    unsigned quirks = 0;

    if (ask(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL) ||
        REAL(route, clGetPlatformInfo)(platform, CL_PLATFORM_NAME, sizeof name, name, NULL))
        return 0;
    ask(device, CL_DRIVER_VERSION, sizeof driver, driver, NULL);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(name, known[i].platform) == 0 && starts_with(driver, known[i].driver))
            quirks |= known[i].quirks;
    return quirks;
}

unsigned quirks_of_queue(const struct route *route, cl_command_queue queue)
{
    cl_device_id device;

    if (REAL(route, clGetCommandQueueInfo)(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device,
                                           NULL))
        return 0;
    return quirks_of_device(route, device);
}
