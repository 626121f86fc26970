// SPDX-License-Identifier: MIT
/* Programs that poll for the ends of launches, which flyrec sees only during their calls. */
#include "cuda_scenario.h"

#define LAUNCHES 12

/* Each launch runs until its flag is set. */
static int *queue_spinners(CUstream stream)
{
    int *flags;

    CHECK(cuMemHostAlloc((void **)&flags, LAUNCHES * sizeof *flags, CU_MEMHOSTALLOC_DEVICEMAP));
    memset(flags, 0, LAUNCHES * sizeof *flags);
    for (int i = 0; i < LAUNCHES; i++)
        launch(SPIN, 1, stream, ARGUMENTS(&(int *){&flags[i]}));
    return flags;
}

/* One of them ends every tenth of a second; with a parameter, none does. */
static void polls(void)
{
    set_up();

    CUstream stream = new_stream(0);
    volatile int *flags = queue_spinners(stream);

    for (int round = 0; cuStreamQuery(stream) == CUDA_ERROR_NOT_READY; round++) {
        if (!parameter && round / 10 < LAUNCHES)
            flags[round / 10] = 1;
        usleep(10000);
    }
    puts("done");
}

/* They all end at once, and the calls that follow do not look for ends. */
static void asks_for_other_things(void)
{
    set_up();

    volatile int *flags = queue_spinners(new_stream(0));
    CUdevice device;

    for (int i = 0; i < LAUNCHES; i++)
        flags[i] = 1;
    for (int round = 0; round < 110; round++) {
        CHECK(cuCtxGetDevice(&device));
        usleep(10000);
    }
    puts("done");
}

const struct scenario scenarios[] = {
    {"polls", polls},
    {"asks_for_other_things", asks_for_other_things},
    {NULL},
};
