// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/internal_calls.h"

#include "inproc/tracer/loader/hook.h"
#include "inproc/tracer/objects/objects.h"

#include <dlfcn.h>
#include <pthread.h>

struct cuda_calls cu;

static void *find(void *library, const char *symbol)
{
    void *found = library ? real_dlsym(library, symbol) : NULL;

    return is_own_code(found) ? NULL : found;
}

/* Tries the name first, since `real` may be another interposer's. The handle is never closed. */
static void *open_driver(const void *real)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    Dl_info module;

    if (!library && dladdr(real, &module))
        library = dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    return library;
}

/* The argument for publish(), which pthread_once() cannot pass. */
static __thread const struct cuda_calls *found_here;
static bool is_published;

static void publish(void)
{
    cu = *found_here;
    object_create_numbered(KIND_QUEUE, CU_STREAM_LEGACY, OBJECT_LEGACY_STREAM);
    object_create_numbered(KIND_QUEUE, CU_STREAM_PER_THREAD, OBJECT_PER_THREAD_STREAM);
    /* Pairs with the acquire in internal_calls_find(). */
    __atomic_store_n(&is_published, true, __ATOMIC_RELEASE);
}

/*
 * The look-ups need the dynamic loader's lock, and a thread that has it may be calling CUDA from a
 * library's constructor. So each thread looks for itself, and only the copy is made once.
 */
void *internal_calls_find(const void *real)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct cuda_calls found;

    /* Pairs with the release in publish(). */
    if (__atomic_load_n(&is_published, __ATOMIC_ACQUIRE))
        return NULL;

    void *library = open_driver(real);

    cuda_calls_find(&found, find, library);
    dlerror();
    found_here = &found;
    pthread_once(&once, publish);
    found_here = NULL;
    return library;
}

struct internal_calls internal_calls_begin(CUcontext context)
{
    struct internal_calls calls = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    CUcontext current = NULL;

    calls.exchanged = cu.cuThreadExchangeStreamCaptureMode(&calls.mode) == CUDA_SUCCESS;
    calls.pushed = context && cu.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current != context &&
                   cu.cuCtxPushCurrent(context) == CUDA_SUCCESS;
    return calls;
}

void internal_calls_end(struct internal_calls *calls)
{
    CUcontext popped;

    if (calls->pushed)
        cu.cuCtxPopCurrent(&popped);
    if (calls->exchanged)
        cu.cuThreadExchangeStreamCaptureMode(&calls->mode);
}
