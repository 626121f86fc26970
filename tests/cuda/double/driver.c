// SPDX-License-Identifier: MIT
/* Look-ups, contexts, and the twins. */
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
static struct CUctx_st primaries[MAX_DEVICES] = {{.device = 0}, {.device = 1}};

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
    dladdr(primaries, &self);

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

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    return cuGetErrorName(error, pStr);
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

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    ENTER();
    DEMAND(is_device(dev), INVALID_DEVICE);
    *pctx = &primaries[dev];
    (*pctx)->references++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
    DEMAND(is_device(dev), INVALID_DEVICE);
    *flags = 0;
    *active = primaries[dev].references > 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice dev)
{
    DEMAND(is_device(dev), INVALID_DEVICE);
    enter();
    drop_all_work(dev);
    fault = CUDA_SUCCESS;
    primaries[dev].generation++;
    primaries[dev].legacy = NULL;
    leave(NULL);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice dev)
{
    DEMAND(is_device(dev), INVALID_DEVICE);
    DEMAND(primaries[dev].references, INVALID_CONTEXT);
    return --primaries[dev].references ? CUDA_SUCCESS : cuDevicePrimaryCtxReset_v2(dev);
}

/* It has the handle of one that was destroyed, if there is any. */
CUresult cuCtxCreate_v4(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned flags,
                        CUdevice dev)
{
    static struct CUctx_st created[16];
    size_t i = 0;

    ENTER();
    DEMAND(is_device(dev), INVALID_DEVICE);
    while (i < sizeof created / sizeof *created && created[i].references)
        i++;
    DEMAND(i < sizeof created / sizeof *created, OUT_OF_MEMORY);
    created[i] =
        (struct CUctx_st){.generation = created[i].generation, .references = 1, .device = dev};
    *pctx = &created[i];
    return cuCtxPushCurrent_v2(*pctx);
}

CUresult cuCtxDestroy_v2(CUcontext ctx)
{
    ENTER();
    finish_all();
    ctx->generation++;
    ctx->references = 0;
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
    DEMAND(ctx && (ctx == current || ctx->references), INVALID_CONTEXT);
    *device = ctx->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCacheConfig(CUfunc_cache config)
{
    return CUDA_SUCCESS;
}

static size_t limits[CU_LIMIT_MAX];

CUresult cuCtxGetLimit(size_t *pvalue, CUlimit limit)
{
    DEMAND(limit < CU_LIMIT_MAX, UNSUPPORTED_LIMIT);
    *pvalue = limits[limit];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    DEMAND(limit < CU_LIMIT_MAX, UNSUPPORTED_LIMIT);
    limits[limit] = value;
    return CUDA_SUCCESS;
}

/* It is declared in a header that a minimal toolkit lacks. */
__attribute__((visibility("default"))) CUresult cuProfilerStop(void);

CUresult cuProfilerStop(void)
{
    return CUDA_SUCCESS;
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
