// SPDX-License-Identifier: MIT
#include "intercept/cuda/own.h"

#include "intercept/hook.h"
#include "intercept/objects.h"

#include <dlfcn.h>
#include <pthread.h>

struct cuda_calls cu;

static const void *any_real;

static void *find(void *library, const char *symbol)
{
    void *found = library ? real_dlsym(library, symbol) : NULL;

    return is_own_code(found) ? NULL : found;
}

/* By its name first, since `any_real` may be another interposer's. The handle is kept for good. */
static void find_all(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    Dl_info module;

    if (!library && dladdr(__atomic_load_n(&any_real, __ATOMIC_RELAXED), &module))
        library = dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    cuda_calls_find(&cu, find, library);
    dlerror();
    object_create_numbered(KIND_QUEUE, CU_STREAM_LEGACY, OBJECT_LEGACY_STREAM);
    object_create_numbered(KIND_QUEUE, CU_STREAM_PER_THREAD, OBJECT_PER_THREAD_STREAM);
}

void own_calls_find(const void *real)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    /* Relaxed, like the load in find_all(): any thread's will do. */
    __atomic_store_n(&any_real, real, __ATOMIC_RELAXED);
    pthread_once(&once, find_all);
}

struct own_calls own_calls_begin(CUcontext context)
{
    struct own_calls calls = {CU_STREAM_CAPTURE_MODE_RELAXED};
    CUcontext current = NULL;

    calls.exchanged = cu.cuThreadExchangeStreamCaptureMode(&calls.mode) == CUDA_SUCCESS;
    calls.pushed = context && cu.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current != context &&
                   cu.cuCtxPushCurrent(context) == CUDA_SUCCESS;
    return calls;
}

void own_calls_end(struct own_calls *calls)
{
    CUcontext popped;

    if (calls->pushed)
        cu.cuCtxPopCurrent(&popped);
    if (calls->exchanged)
        cu.cuThreadExchangeStreamCaptureMode(&calls->mode);
}
