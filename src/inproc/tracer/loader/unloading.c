// SPDX-License-Identifier: MIT
/* Counts calls of dlclose(), since the loader's own count can be read only under its lock. */
#include "inproc/tracer/loader/hook.h"
#include "inproc/tracer/sites/native_module.h"

#include <dlfcn.h>

typedef int dlclose_fn(void *handle);

__attribute__((visibility("default"))) int dlclose(void *handle)
{
    static void *next;
    int status = ((dlclose_fn *)wrapped_function("dlclose", &next))(handle);

    /* Relaxed: the loader's lock puts this before the loading of what takes the module's place. */
    __atomic_fetch_add(&native_module_closes, 1, __ATOMIC_RELAXED);
    return status;
}
