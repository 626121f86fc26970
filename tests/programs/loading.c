// SPDX-License-Identifier: MIT
/* Not linked with OpenCL: loading dlsym|absent, or loading local|deepbind PLUGIN. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int count_platforms(void *library, const char *function)
{
    int (*count)(unsigned, void *, unsigned *) = library ? dlsym(library, function) : NULL;
    unsigned platforms = 0;

    if (!count || dlerror() || count(0, NULL, &platforms) != 0)
        return 1;
    printf("%u\n", platforms);
    return dlclose(library);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "absent") == 0) {
        void *found = dlsym(RTLD_DEFAULT, "clGetPlatformIDs");

        printf("%d %d\n", found != NULL, dlerror() != NULL);
        return 0;
    }
    if (argc == 2)
        return count_platforms(dlopen("libOpenCL.so.1", RTLD_NOW), "clGetPlatformIDs");
    return count_platforms(
        dlopen(argv[2], RTLD_NOW | (strcmp(argv[1], "deepbind") ? 0 : RTLD_DEEPBIND)),
        "plugin_platforms");
}
