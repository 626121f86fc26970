// SPDX-License-Identifier: MIT
/* Each way to load, find and launch a kernel, and each kind of argument and memory. */
#include "cuda_scenario.h"

#include <math.h>

#define GRANULE (2u << 20)

struct pair {
    int count, unused;
    CUdeviceptr values;
};

static unsigned count = COUNT;
static float two = 2;

#define OF_SAXPY ARGUMENTS(&count, &two, &x, &y)

/* The parameter plants a bug in the second launch: 1 other input, 2 a NaN, 3 another factor. */
static void simple(void)
{
    set_up();
    saxpy(2, NULL);
    if (parameter == 1)
        CHECK(cuMemsetD32(x + 8, 0, 1));
    saxpy(parameter == 2 ? INFINITY : parameter == 3 ? 4 : 3, NULL);
    print_result();
    tear_down();
}

/* Launches each symbol on standard input with the arguments of saxpy. */
static void named(void)
{
    char symbol[4096];
    float a = 2;

    set_up();
    while (scanf("%4095s", symbol) == 1)
        launch(symbol, COUNT, NULL, ARGUMENTS(&count, &a, &x, &y));
    print_result();
    tear_down();
}

static void forms(void)
{
    CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                 .value.clusterDim = {2, 1, 1}};

    set_up();

    CUfunction function = function_named(SAXPY);
    CUstream stream = new_stream(0);
    struct {
        unsigned count;
        float a;
        CUdeviceptr x, y;
    } packed = {COUNT, 2, x, y};

    CHECK(cuLaunchKernel(function, 2, 1, 1, 4, 2, 1, 0, NULL, NULL,
                         ARGUMENTS(CU_LAUNCH_PARAM_BUFFER_SIZE, &(size_t){sizeof packed},
                                   CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_END)));
    CHECK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000));
    CHECK(cuLaunchKernelEx(&(CUlaunchConfig){4, 1, 1, 4, 1, 1, 60000, stream, &cluster, 1},
                           function, OF_SAXPY, NULL));
    CHECK(cuLaunchCooperativeKernel(function, 2, 1, 1, 8, 1, 1, 0, NULL, OF_SAXPY));
    CHECK(cuLaunchKernel(function, 1, 1, 1, 16, 1, 1, 0, CU_STREAM_PER_THREAD, OF_SAXPY, NULL));
    REQUIRE(cuLaunchKernel(function, 1, 1, 1, 2048, 1, 1, 0, NULL, OF_SAXPY, NULL) ==
            CUDA_ERROR_INVALID_VALUE);
    CHECK(cuFuncSetBlockShape(function, 8, 1, 1));
    CHECK(cuParamSeti(function, 0, COUNT));
    CHECK(cuParamSetf(function, 4, 2));
    CHECK(cuParamSetv(function, 8, &packed.x, 2 * sizeof x));
    CHECK(cuParamSetSize(function, sizeof packed));
    CHECK(cuLaunchGrid(function, 1, 2));
    print_result();
}

static void on_devices(void)
{
    set_up();
    CHECK(cuLaunchCooperativeKernelMultiDevice(
        &(CUDA_LAUNCH_PARAMS){function_named(SAXPY), 1, 1, 1, 16, 1, 1, 0, new_stream(0), OF_SAXPY},
        1, 0));
    print_result();
}

static void launch_handle(void *handle)
{
    CHECK(cuLaunchKernel(handle, 1, 1, 1, COUNT, 1, 1, 0, NULL, OF_SAXPY, NULL));
}

static void handles(void)
{
    const struct {
        int magic, version;
        const void *fatbin, *unused;
    } wrapper = {0x466243b1, 1, read_image()};
    CUfunction function, listed[32];
    CUlibrary library;
    CUkernel kernel;
    const char *name;

    set_up();
    CHECK(cuLibraryLoadData(&library, &wrapper, NULL, NULL, 0,
                            &(CUlibraryOption){CU_LIBRARY_BINARY_IS_PRESERVED},
                            ARGUMENTS((void *)1), 1));
    CHECK(cuLibraryGetKernel(&kernel, library, SAXPY));
    launch_handle(kernel);
    CHECK(cuKernelGetFunction(&function, kernel));
    launch_handle(function);
    CHECK(cuLibraryGetModule(&module, library));
    launch_handle(function_named(SAXPY));
    CHECK(cuModuleLoadFatBinary(&module, wrapper.fatbin));
    launch_handle(function_named(SAXPY));
    CHECK(cuModuleUnload(module));
    CHECK(cuModuleLoad(&module, image_path()));
    CHECK(cuModuleEnumerateFunctions(listed, 8, module));
    for (size_t i = 0; i < 8; i++)
        if (cuFuncGetName(&name, listed[i]) == CUDA_SUCCESS && strcmp(name, SAXPY) == 0)
            launch_handle(listed[i]);
    print_result();
}

static void arguments(void)
{
    const double values[4] = {1, 2, 3, 4};
    struct pair pair = {2};
    CUdeviceptr inside, end, none = 0;

    set_up();
    CHECK(cuMemAlloc(&pair.values, sizeof values));
    CHECK(cuMemcpyHtoD(pair.values, values, sizeof values));
    pair.values += 2 * sizeof *values;
    launch(SCALE, 2, NULL, ARGUMENTS(&(char){5}, &pair, &(double){0.5}));
    inside = y + 14 * sizeof(float);
    launch("plain", 2, NULL, ARGUMENTS(&inside, &(int){3}));
    end = y + COUNT * sizeof(float);
    launch(NOTHING, 1, NULL, ARGUMENTS(&none, &end, &(int){-1}));
    print_result();
}

static void variable(void)
{
    CUdeviceptr gain;

    set_up();
    launch(AMPLIFY, COUNT, NULL, ARGUMENTS(&y));
    CHECK(cuModuleGetGlobal(&gain, NULL, module, "gain"));
    CHECK(cuMemcpyHtoD(gain, &(float){5}, sizeof(float)));
    launch(AMPLIFY, COUNT, NULL, ARGUMENTS(&y));
    print_result();
}

/* With the parameter, the table leads to memory that is no argument; with 2, that is cleared. */
static void table(void)
{
    CUdeviceptr pointers;

    set_up();
    CHECK(cuMemAlloc(&pointers, sizeof y));
    CHECK(cuMemcpyHtoD(pointers, &(CUdeviceptr){(parameter ? x : y) + 12}, sizeof y));
    if (parameter == 2)
        CHECK(cuMemsetD32(x, 0, COUNT));
    y += (COUNT - 1) * sizeof(float);
    launch(GATHER, 1, NULL, ARGUMENTS(&pointers, &y));
    y -= (COUNT - 1) * sizeof(float);
    print_result();
}

static CUdeviceptr map_two_granules(void)
{
    const CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr start;

    CHECK(cuMemAddressReserve(&start, 2 * GRANULE, 0, 0, 0));
    for (size_t i = 0; i < 2; i++) {
        CHECK(cuMemCreate(&handle, GRANULE, &kind, 0));
        CHECK(cuMemMap(start + i * GRANULE, GRANULE, 0, handle, 0));
    }
    CHECK(cuMemSetAccess(start, 2 * GRANULE,
                         &(CUmemAccessDesc){kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    CHECK(cuMemsetD32(start, 0, GRANULE / 2));
    return start;
}

/* The last lies across two mappings. */
static void memories(void)
{
    static _Alignas(4096) float own[1024];
    CUdeviceptr kinds[6], mapped;
    size_t pitch;

    set_up();
    CHECK(cuMemAllocManaged(&kinds[0], 64, CU_MEM_ATTACH_GLOBAL));
    CHECK(cuMemHostAlloc((void **)&kinds[1], 64, CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(cuMemHostRegister(own, sizeof own, CU_MEMHOSTREGISTER_DEVICEMAP));
    kinds[2] = (CUdeviceptr)own;
    CHECK(cuMemAllocAsync(&kinds[3], 64, NULL));
    CHECK(cuMemAllocPitch(&kinds[4], &pitch, 64, 2, 4));
    mapped = map_two_granules();
    kinds[5] = mapped + GRANULE - 8;
    for (size_t i = 0; i < 6; i++) {
        CHECK(cuMemcpy(kinds[i], x, COUNT * sizeof(float)));
        launch(AMPLIFY, COUNT, NULL, ARGUMENTS(&kinds[i]));
    }
    CHECK(cuMemcpy(y, kinds[5], COUNT * sizeof(float)));
    print_result();
    CHECK(cuMemFree(kinds[0]));
    CHECK(cuMemFreeHost((void *)kinds[1]));
    CHECK(cuMemHostUnregister(own));
    CHECK(cuMemFreeAsync(kinds[3], NULL));
    CHECK(cuMemFree(kinds[4]));
    CHECK(cuMemUnmap(mapped, 2 * GRANULE));
    tear_down();
}

static void transfers(void)
{
    float host[4] = {7, 8, 9, 6}, *pinned;
    CUarray array;

    set_up();

    CUstream stream = new_stream(0);

    CHECK(cuMemHostAlloc((void **)&pinned, sizeof host, 0));
    CHECK(cuMemcpyHtoDAsync(y + 8, host, 8, stream));
    CHECK(cuMemcpyDtoHAsync(pinned, y + 4, 8, stream));
    CHECK(cuMemcpyDtoD(y, x + 16, 8));
    CHECK(cuMemcpy((CUdeviceptr)host, x, 4));
    CHECK(cuMemsetD32(x, 0x3f800000, 2));
    CHECK(cuMemsetD2D16(x, 16, 0, 2, 3));
    CHECK(cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                      .srcHost = host,
                                      .srcPitch = 8,
                                      .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                      .dstDevice = y,
                                      .dstXInBytes = 4,
                                      .dstY = 1,
                                      .dstPitch = 16,
                                      .WidthInBytes = 8,
                                      .Height = 2}));
    CHECK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){4, 3, CU_AD_FORMAT_FLOAT, 1}));
    CHECK(cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                      .srcDevice = x,
                                      .srcPitch = 16,
                                      .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                      .dstArray = array,
                                      .dstY = 1,
                                      .WidthInBytes = 16,
                                      .Height = 2}));
    CHECK(cuArrayDestroy(array));
#if CUDA_VERSION >= 13000
    CHECK(cuMemcpyBatchAsync(
        (CUdeviceptr[]){y, y + 60}, (CUdeviceptr[]){x, x + 56}, (size_t[]){4, 4}, 2,
        &(CUmemcpyAttributes){CU_MEMCPY_SRC_ACCESS_ORDER_STREAM}, &(size_t){0}, 1, stream));
#endif
    REQUIRE(cuMemcpyHtoD(y + 60, host, 8) == CUDA_ERROR_INVALID_VALUE);
    print_result();
}

/* Of `parameter` MiB, and only partly written. */
static void large(void)
{
    set_up();
    CHECK(cuMemAlloc(&y, (size_t)parameter << 20));
    CHECK(cuMemsetD32(y, 0, COUNT));
    saxpy(2, NULL);
    print_result();
}

static void leaky(void)
{
    CUdeviceptr freed;
    CUevent event;
    CUgraph graph;
    void *pinned;

    set_up();
    new_stream(0);
    CHECK(cuStreamDestroy(new_stream(0)));
    CHECK(cuEventCreate(&event, 0));
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuMemHostAlloc(&pinned, 4096, 0));
    CHECK(cuMemFree(0));
    freed = floats(32, 0, 0);
    CHECK(cuMemFree(freed));
    launch(NOTHING, 1, NULL, ARGUMENTS(&x, &(CUdeviceptr){freed + 4}, &count));
    REQUIRE(cuMemFree(freed) == CUDA_ERROR_INVALID_VALUE);
    CHECK(cuMemFree(y));
}

const struct scenario scenarios[] = {
    {"simple", simple},
    {"named", named},
    {"forms", forms},
    {"on_devices", on_devices},
    {"handles", handles},
    {"arguments", arguments},
    {"variable", variable},
    {"table", table},
    {"memories", memories},
    {"transfers", transfers},
    {"large", large},
    {"leaky", leaky},
    {NULL},
};
