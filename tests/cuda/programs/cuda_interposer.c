// SPDX-License-Identifier: MIT
/* Another preloaded library, whose RTLD_NEXT must still mean the library after it. */
#include <dlfcn.h>
#include <stdio.h>

int cuInit(unsigned flags);

__attribute__((visibility("default"))) int cuInit(unsigned flags)
{
    int (*next)(unsigned) = dlsym(RTLD_NEXT, "cuInit");

    puts("interposed");
    return next == cuInit ? -1 : next(flags);
}
