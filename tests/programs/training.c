// SPDX-License-Identifier: MIT
/* One rank of a job. The parameter is the number of steps, and the scenario what it does wrong. */
#include "scenario.h"

#include <flyrec/flyrec.h>
#include <pthread.h>

enum mistake {
    NONE,
    SKIPS,
    ADDS,
    STOPS,
    STRAYS,
};

static int own_rank(void)
{
    const char *given = getenv("RANK");

    return given ? (int)strtol(given, NULL, 10) : 0;
}

/* It is made three steps from the end. Ranks have different shares, and names for their ranges. */
static void train(enum mistake mistake)
{
    flyrec_channel *channel = flyrec_channel_open("nvtx", NULL);
    int rank = own_rank();

    set_up();

    cl_program program = build("kernel void forward(void) {} kernel void reduce(void) {}", "");
    cl_kernel forward = clCreateKernel(program, "forward", NULL);
    cl_kernel reduce = clCreateKernel(program, "reduce", NULL);

    for (long left = parameter; left > 0; left--) {
        enum mistake now = left == 3 ? mistake : NONE;
        char name[32];

        snprintf(name, sizeof name, "%s rank %d", now == STRAYS ? "\033[2Jeval" : "train", rank);
        FLYREC_SCOPE(channel, 1, "range name=%s domain=%s", name, "");
        if (rank % 2)
            REQUIRE(clEnqueueNDRangeKernel(queue, reduce, 0, NULL, NULL, NULL, 0, NULL, NULL) != 0);
        CHECK(clEnqueueNDRangeKernel(queue, forward, 1, NULL, &(size_t){1 + (size_t)rank},
                                     &(size_t){1}, 0, NULL, NULL));
        if (now == STOPS)
            break;
        for (int i = 0; i < (now == SKIPS ? 0 : now == ADDS ? 2 : 1); i++)
            launch(reduce, 1);
        CHECK(clFinish(queue));
    }
    CHECK(clFinish(queue));
}

static void sound(void)
{
    train(NONE);
}

static void skips(void)
{
    train(SKIPS);
}

static void adds(void)
{
    train(ADDS);
}

static void stops(void)
{
    train(STOPS);
}

static void strays(void)
{
    train(STRAYS);
}

static void *load(void *channel)
{
    for (long i = 0; i < parameter; i++) {
        FLYREC_SCOPE(channel, 1, "load shard=%d", own_rank());
    }
    return NULL;
}

static void *save(void *channel)
{
    FLYREC_SCOPE(channel, 1, "save");
    return NULL;
}

/* Every other rank starts them in the other order. */
static void threads(void)
{
    flyrec_channel *channel = flyrec_channel_open("job", NULL);
    pthread_t thread;

    FLYREC_SCOPE(channel, 1, "run");
    for (int i = own_rank(); i < own_rank() + 2; i++) {
        REQUIRE(pthread_create(&thread, NULL, i % 2 ? load : save, channel) == 0);
        REQUIRE(pthread_join(thread, NULL) == 0);
    }
}

const struct scenario scenarios[] = {
    {"sound", sound},   {"skips", skips},     {"adds", adds}, {"stops", stops},
    {"strays", strays}, {"threads", threads}, {NULL},
};
