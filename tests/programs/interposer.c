// SPDX-License-Identifier: MIT
/* Another preloaded library, whose RTLD_NEXT must still mean the library after it. */
#include <dlfcn.h>
#include <stdio.h>

int clFinish(void *queue);

__attribute__((visibility("default"))) int clFinish(void *queue)
{
    int (*next)(void *) = dlsym(RTLD_NEXT, "clFinish");

    puts("interposed");
    return next == clFinish ? -1 : next(queue);
}
