// SPDX-License-Identifier: MIT
/* Look-ups, the device, its one context, and the twins. */
#include "double.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

CUresult fault;
__thread bool in_twin;
__thread CUcontext current;

static __thread CUcontext pushed[8];
static __thread size_t depth;
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct CUctx_st primary;

CUresult enter(void)
{
    pthread_mutex_lock(&lock);
    return fault;
}

void leave(const CUresult *entered)
{
    (void)entered;
    pthread_mutex_unlock(&lock);
}

void rest(void)
{
    pthread_mutex_unlock(&lock);
    usleep(100);
    pthread_mutex_lock(&lock);
}

void *must_allocate(size_t size)
{
    void *memory = malloc(size);

    if (!memory)
        abort();
    return memory;
}

long setting(const char *name, long otherwise)
{
    const char *text = getenv(name);

    return text ? strtol(text, NULL, 10) : otherwise;
}

static CUresult not_implemented(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* What a later driver might have: an old name with new parameters. */
static CUresult device_count_of_the_future(long unused, int *count)
{
    (void)unused;
    *count = 42;
    return CUDA_SUCCESS;
}

/* The nth version of a function is the symbol that ends in _vN. */
static void *look_up(const char *name, int version, cuuint64_t flags)
{
    static const struct {
        const char *name;
        int version;
        const char *twin;
    } typedefs[] = {
#include "typedefs.inc"
    };
    const char *twin = "";
    char symbol[128];
    Dl_info self;
    int count = 0;

    if (version >= 14000 && strcmp(name, "cuDeviceGetCount") == 0)
        return device_count_of_the_future;
    for (size_t i = 0; i < sizeof typedefs / sizeof *typedefs; i++) {
        if (strcmp(typedefs[i].name, name) != 0 || typedefs[i].version > version)
            continue;
        count += !*typedefs[i].twin;
        twin = *typedefs[i].twin && (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
                   ? typedefs[i].twin
                   : twin;
    }
    snprintf(symbol, sizeof symbol, "%s%s%.0d%s", name, count > 1 ? "_v" : "",
             count > 1 ? count : 0, twin);
    dladdr(&primary, &self);

    void *found = count ? dlsym(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), symbol) : NULL;

    return found || !count ? found : (void *)not_implemented;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *symbolStatus)
{
    FILE *log = getenv("DOUBLE_LOG") ? fopen(getenv("DOUBLE_LOG"), "a") : NULL;

    if (log) {
        fprintf(log, "%s %d %lu\n", symbol, cudaVersion, flags);
        fclose(log);
    }
    *pfn = look_up(symbol, cudaVersion, flags);
    if (symbolStatus)
        *symbolStatus = *pfn ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags)
{
    TRY(cuGetProcAddress_v2(symbol, pfn, cudaVersion, flags, NULL));
    return *pfn ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId)
{
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    static __thread char name[32];

    snprintf(name, sizeof name, "error %d", error);
    *pStr = name;
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned Flags)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");

    return visible && !*visible ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = (int)setting("DOUBLE_VERSION", 13000);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = 1;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = 0;
    return ordinal ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    snprintf(name, (size_t)len, "test double");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    snprintf(pciBusId, (size_t)len, "0000:3B:00.0");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1980000,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 232448,
    };

    *pi = attrib < CU_DEVICE_ATTRIBUTE_MAX ? values[attrib] : 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    ENTER();
    primary.references++;
    *pctx = &primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
    *flags = 0;
    *active = primary.references > 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice dev)
{
    enter();
    drop_all_work();
    fault = CUDA_SUCCESS;
    primary.generation++;
    primary.legacy = NULL;
    leave(NULL);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice dev)
{
    DEMAND(primary.references, INVALID_CONTEXT);
    return --primary.references ? CUDA_SUCCESS : cuDevicePrimaryCtxReset_v2(dev);
}

CUresult cuCtxCreate_v4(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned flags,
                        CUdevice dev)
{
    static struct CUctx_st created; /* each has the handle of the last */

    created.legacy = NULL;
    *pctx = &created;
    return cuCtxPushCurrent_v2(*pctx);
}

CUresult cuCtxDestroy_v2(CUcontext ctx)
{
    ENTER();
    finish_all();
    ctx->generation++;
    return ctx == current ? cuCtxPopCurrent_v2(NULL) : CUDA_SUCCESS;
}

CUresult cuCtxDetach(CUcontext ctx)
{
    return cuCtxDestroy_v2(ctx);
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    current = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    *pctx = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext ctx)
{
    pushed[depth++] = current;
    return cuCtxSetCurrent(ctx);
}

CUresult cuCtxPopCurrent_v2(CUcontext *pctx)
{
    DEMAND(depth, INVALID_CONTEXT);
    if (pctx)
        *pctx = current;
    return cuCtxSetCurrent(pushed[--depth]);
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return cuCtxGetDevice_v2(device, current);
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext ctx)
{
    *device = 0;
    return ctx == &primary || (ctx && ctx == current) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxSynchronize(void)
{
    ENTER();
    TRY(check_not_capturing());
    return finish_all();
}

CUresult cuCtxSynchronize_v2(CUcontext ctx)
{
    DEMAND(!ctx || ctx == current, INVALID_CONTEXT);
    return cuCtxSynchronize();
}

// clang-format off

/* None has more than eleven parameters, and all of those are words. */
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k
#define TWIN(symbol, ending) \
    __attribute__((visibility("default"))) CUresult twin_of_##symbol(WORDS) __asm__(#symbol #ending); \
    CUresult twin_of_##symbol(WORDS) \
    { \
        CUresult (*volatile legacy)(WORDS) = (void *)symbol; \
        in_twin = true; \
        CUresult status = legacy(a, b, c, d, e, f, g, h, i, j, k); \
        in_twin = false; \
        return status; \
    }

TWIN(cuLaunchKernel, _ptsz) TWIN(cuLaunchKernelEx, _ptsz) TWIN(cuLaunchCooperativeKernel, _ptsz)
TWIN(cuGraphLaunch, _ptsz) TWIN(cuLaunchHostFunc, _ptsz) TWIN(cuStreamSynchronize, _ptsz)
TWIN(cuStreamQuery, _ptsz) TWIN(cuStreamWaitEvent, _ptsz) TWIN(cuStreamWaitValue32_v2, _ptsz)
TWIN(cuEventRecord, _ptsz) TWIN(cuStreamBeginCapture_v2, _ptsz) TWIN(cuStreamEndCapture, _ptsz)
TWIN(cuMemAllocAsync, _ptsz) TWIN(cuMemFreeAsync, _ptsz) TWIN(cuMemcpy, _ptds)
TWIN(cuMemcpyHtoD_v2, _ptds) TWIN(cuMemcpyDtoH_v2, _ptds) TWIN(cuMemcpyDtoD_v2, _ptds)
TWIN(cuMemcpyHtoDAsync_v2, _ptsz) TWIN(cuMemcpyDtoHAsync_v2, _ptsz) TWIN(cuMemcpy2D_v2, _ptds)
TWIN(cuMemcpyBatchAsync_v2, _ptsz) TWIN(cuMemsetD32_v2, _ptds) TWIN(cuMemsetD2D16_v2, _ptds)
