// SPDX-License-Identifier: MIT
#include "replay/opencl/library.h"

#include <dlfcn.h>

struct opencl cl;

bool opencl_load(void)
{
    /* A runtime that is preloaded, as under `oclgrind flyrec replay`, comes first. */
    void *library =
        dlsym(RTLD_DEFAULT, "clGetPlatformIDs") ? RTLD_DEFAULT : dlopen("libOpenCL.so.1", RTLD_NOW);

#define FIND(name) cl.name = (__typeof__(name) *)dlsym(library, #name);
    REPLAY_FUNCTIONS(FIND)
    return cl.clGetPlatformIDs && cl.clCreateImage;
}
