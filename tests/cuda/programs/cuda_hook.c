// SPDX-License-Identifier: MIT
/* Another preloaded library that hooks dlsym, as profilers and GPU sharers do. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int (*next_init)(unsigned);

static int hooked_init(unsigned flags)
{
    puts("hooked");
    return next_init(flags);
}

__attribute__((visibility("default"))) void *dlsym(void *handle, const char *name)
{
    void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    void *found = real(handle, name);

    if (!found || strcmp(name, "cuInit") != 0)
        return found;
    next_init = found;
    return hooked_init;
}
