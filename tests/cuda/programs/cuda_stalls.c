// SPDX-License-Identifier: MIT
/* Programs that poll for the ends of launches, which flyrec sees only during their calls. */
#include "cuda_scenario.h"

#include <pthread.h>

#define LAUNCHES 24 /* more than flyrec has events for in a stream that stands still */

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

static void *end_one_by_one(void *flags)
{
    for (int i = 0; i < LAUNCHES; i++) {
        usleep(100000);
        ((volatile int *)flags)[i] = 1;
    }
    return NULL;
}

/* The legacy stream waits for the other, and no command says so. */
static void waits_behind_a_long_stream(void)
{
    pthread_t thread;

    set_up();

    int *flags = queue_spinners(new_stream(0));

    saxpy(1, NULL);
    REQUIRE(pthread_create(&thread, NULL, end_one_by_one, flags) == 0);
    CHECK(cuCtxSynchronize());
    pthread_join(thread, NULL);
    puts("done");
}

const struct scenario scenarios[] = {
    {"waits_behind_a_long_stream", waits_behind_a_long_stream},
    {"polls", polls},
    {"asks_for_other_things", asks_for_other_things},
    {NULL},
};
