// SPDX-License-Identifier: MIT
/* A reproducer's helpers for CUDA. */
#include <cuda.h>

#define MAX_RANGES 8192
#define MAX_PARAMETERS 4096
#define CHECK(call) check((call), #call)

struct memory {
    CUdeviceptr address;
    size_t bytes;
};

static CUdevice device;
static CUmodule module;
static CUfunction kernel;

/* Where each range of memory was at the capture, and where it is. */
static CUdeviceptr range_was[MAX_RANGES], range_is[MAX_RANGES], range_bytes[MAX_RANGES];
static size_t range_count;

static CUdeviceptr pointers[MAX_PARAMETERS];
static void *parameters[MAX_PARAMETERS];

static inline void check(CUresult status, const char *what)
{
    const char *name = "an error";

    if (status != CUDA_SUCCESS) {
        cuGetErrorName(status, &name);
        fprintf(stderr, "%s: %s\n", what, name);
        exit(2);
    }
}

/* The device with the number in argv[1], or else the first. */
static inline void open_device(int argc, char **argv, const char *captured)
{
    char name[256] = "";
    CUcontext context;

    program_path = argv[0];
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0));
    CHECK(cuDeviceGetName(name, sizeof name, device));
    printf("on %s; captured on %s\n", name, captured);
    fflush(stdout);
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
}

/* The driver takes the address as a hint. */
static inline void reserve(CUdeviceptr address, size_t bytes)
{
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle memory;
    CUdeviceptr given;

    CHECK(cuMemAddressReserve(&given, bytes, 0, address, 0));
    CHECK(cuMemCreate(&memory, bytes, &kind, 0));
    CHECK(cuMemMap(given, bytes, 0, memory, 0));
    CHECK(cuMemSetAccess(given, bytes, &access, 1));
    if (given != address)
        printf("the memory from 0x%llx has moved: a pointer inside a value or a buffer now leads "
               "astray\n",
               address);
    range_was[range_count] = address;
    range_is[range_count] = given;
    range_bytes[range_count++] = bytes;
}

static inline struct memory memory_at(CUdeviceptr address, size_t bytes)
{
    size_t i = 0;

    while (address - range_was[i] >= range_bytes[i])
        i++;
    return (struct memory){range_is[i] + (address - range_was[i]), bytes};
}

static inline void load_kernel(const char *file, const char *symbol)
{
    size_t size;
    char *image = read_file(file, &size);

    CHECK(cuModuleLoadData(&module, image));
    CHECK(cuModuleGetFunction(&kernel, module, symbol));
    free(image);
}

static inline struct memory variable(const char *name, size_t bytes)
{
    struct memory memory;

    CHECK(cuModuleGetGlobal(&memory.address, &memory.bytes, module, name));
    check(memory.bytes == bytes ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE, name);
    return memory;
}

static inline void fill(struct memory memory, const char *name)
{
    char *data = read_array(name, memory.bytes);

    CHECK(cuMemcpyHtoD(memory.address, data, memory.bytes));
    free(data);
}

static inline void set_value(size_t index, void *value)
{
    parameters[index] = value;
}

static inline void set_pointer(size_t index, CUdeviceptr address)
{
    pointers[index] = address;
    parameters[index] = &pointers[index];
}

static inline void launch(CUlaunchConfig config, const unsigned cluster[3], int cooperative)
{
    CUlaunchAttribute attributes[2] = {
        {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = cooperative},
        {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
         .value.clusterDim = {cluster[0], cluster[1], cluster[2]}}};

    if (config.sharedMemBytes)
        cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                           (int)config.sharedMemBytes);
    if (cluster[0])
        cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    config.attrs = attributes;
    config.numAttrs = cluster[0] ? 2 : 1;
    CHECK(cuLaunchKernelEx(&config, kernel, parameters, NULL));
    CHECK(cuStreamSynchronize(NULL));
}

static inline void expect(struct memory memory, const char *name, enum number type, size_t size,
                          size_t lanes)
{
    char *actual = malloc(memory.bytes);

    check(actual ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY, name);
    CHECK(cuMemcpyDtoH(actual, memory.address, memory.bytes));
    compare(actual, memory.bytes, name, type, size, lanes);
    free(actual);
}
