// SPDX-License-Identifier: MIT
/* Like the libcuda.so.1 of WSL: it finds the functions of the driver proper with dlsym. */
#include <dlfcn.h>
#include <stdlib.h>

int cuInit(unsigned flags);

__attribute__((visibility("default"))) int cuInit(unsigned flags)
{
    int (*real)(unsigned) = dlsym(dlopen(getenv("REAL_DRIVER"), RTLD_NOW), "cuInit");
    Dl_info module;

    /* One of flyrec's wrappers would lead back here in the end. */
    return dladdr(real, &module) && module.dli_saddr == (void *)real ? real(flags) : -1;
}
