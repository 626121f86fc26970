// SPDX-License-Identifier: MIT
/*
 * Finds the driver's functions at run time, as NVIDIA's runtime and libraries do. It is not linked
 * with one.
 */
#include "cuda_scenario.h"

#include <cudaTypedefs.h>
#include <dlfcn.h>

static void *driver;
static PFN_cuGetProcAddress_v12000 look_up;

static void *by_version(const char *name, int version, cuuint64_t flags)
{
    void *function = NULL;

    REQUIRE(look_up(name, &function, version, flags, NULL) == CUDA_SUCCESS && function);
    return function;
}

#define FIND(name, version) ((PFN_##name##_v##version)by_version(#name, version, 0))

/* Both versions of cuGetProcAddress, each found through the other. */
static void start(void)
{
    void *newer;

    REQUIRE((driver = dlopen("libcuda.so.1", RTLD_NOW)) &&
            (look_up = dlsym(driver, "cuGetProcAddress_v2")));

    CUresult (*older)(const char *, void **, int, cuuint64_t) =
        by_version("cuGetProcAddress", 11030, 0);

    REQUIRE(older("cuGetProcAddress", &newer, 12000, 0) == CUDA_SUCCESS);
    look_up = newer;
    REQUIRE(FIND(cuInit, 2000)(0) == CUDA_SUCCESS);
}

static void launches(void)
{
    CUcontext primary;
    CUfunction store;
    CUdeviceptr target;
    CUmodule loaded;
    CUdevice device;

    start();
    REQUIRE(!FIND(cuDevicePrimaryCtxRetain, 7000)(&primary, 0) &&
            !FIND(cuCtxSetCurrent, 4000)(primary));
    REQUIRE(!FIND(cuModuleLoad, 2000)(&loaded, getenv("IMAGE")) &&
            !FIND(cuModuleGetFunction, 2000)(&store, loaded, STORE));
    REQUIRE(!FIND(cuMemAlloc, 3020)(&target, 4));

    PFN_cuLaunchKernel_v4000 ways[] = {
        by_version("cuLaunchKernel", 4000, 0),
        by_version("cuLaunchKernel", 7000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM),
        by_version("cuLaunchKernel", 13000, CU_GET_PROC_ADDRESS_LEGACY_STREAM),
        dlsym(driver, "cuLaunchKernel"),
        dlsym(driver, "cuLaunchKernel_ptsz"),
    };

    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        REQUIRE(!ways[i](store, 1, 1, 1, 1, 1, 1, 0, NULL, ARGUMENTS(&target), NULL));
    /* One name, two lists of parameters. */
    REQUIRE(!FIND(cuCtxGetDevice, 2000)(&device) && !FIND(cuCtxGetDevice, 13000)(&device, primary));
    REQUIRE(FIND(cuCtxSynchronize, 13000)((CUcontext)&device) == CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(!FIND(cuCtxSynchronize, 13000)(primary) && !FIND(cuCtxSynchronize, 2000)());
}

static void future(void)
{
    int count = 0, version = 0;

    start();
    for (int i = 0; i < 2; i++)
        REQUIRE(!((CUresult(*)(long, int *))by_version("cuDeviceGetCount", 14000, 0))(0, &count));
    REQUIRE(!((PFN_cuDriverGetVersion_v2020)by_version("cuDriverGetVersion", 14000, 0))(&version));
    by_version("cuMemAlloc", 2000, 0);
    printf("%d\n", count);
}

/*
 * What the driver lacks must not be found, and a name that only begins like its names is not its.
 */
static void absent(void)
{
    REQUIRE(!dlsym(RTLD_DEFAULT, "cuInit") && dlerror() && !dlerror());
    REQUIRE(dlsym(RTLD_DEFAULT, "cuserid") == (void *)cuserid);
    REQUIRE((driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL)));
    REQUIRE(dlsym(RTLD_DEFAULT, "cuInit") && !dlerror());
    REQUIRE(!dlsym(RTLD_DEFAULT, "cuMemPoolTrimTo") && !dlsym(driver, "cuMemPoolTrimTo") &&
            dlerror());
}

static void by_name(void)
{
    PFN_cuInit_v2000 initialise = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");

    REQUIRE(initialise && initialise(0) == CUDA_SUCCESS);
}

const struct scenario scenarios[] = {
    {"by_name", by_name}, {"launches", launches}, {"future", future}, {"absent", absent}, {NULL}};
