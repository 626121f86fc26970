// SPDX-License-Identifier: MIT
/*
 * unloading MODULE TIMES: knows nothing of flyrec. A thread that the module logged on outlives it.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *load_and_unload(void *path)
{
    void *module = dlopen(path, RTLD_NOW);

    if (!module || dlclose(module) != 0 || dlopen(path, RTLD_NOW | RTLD_NOLOAD))
        exit(99);
    return NULL;
}

int main(int argc, char **argv)
{
    for (long times = argc == 3 ? strtol(argv[2], NULL, 10) : 0; times > 0; times--) {
        pthread_t thread;

        if (pthread_create(&thread, NULL, load_and_unload, argv[1]) != 0)
            return 99;
        pthread_join(thread, NULL);
    }
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    abort();
}
