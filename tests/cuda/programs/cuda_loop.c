// SPDX-License-Identifier: MIT
/* The loops that the benchmark measures. Each prints the nanoseconds that one pass took. */
#include "cuda_scenario.h"

#include <time.h>

#define LAUNCHES_PER_WAIT 100

static CUfunction nothing;
static CUevent events[LAUNCHES_PER_WAIT][2];

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void launch_only(void)
{
    for (int i = 0; i < LAUNCHES_PER_WAIT; i++)
        cuLaunchKernel(nothing, 1, 1, 1, 1, 1, 1, 0, NULL, ARGUMENTS(&x, &y, &i), NULL);
    CHECK(cuCtxSynchronize());
}

/* The calls that any tracer needs to put a launch on a timeline by events. */
static void launch_with_events(void)
{
    float milliseconds;

    for (int i = 0; i < LAUNCHES_PER_WAIT; i++) {
        cuEventRecord(events[i][0], NULL);
        cuLaunchKernel(nothing, 1, 1, 1, 1, 1, 1, 0, NULL, ARGUMENTS(&x, &y, &i), NULL);
        cuEventRecord(events[i][1], NULL);
    }
    CHECK(cuCtxSynchronize());
    for (int i = 0; i < LAUNCHES_PER_WAIT; i++) {
        cuEventElapsedTime(&milliseconds, events[i][0], events[i][1]);
        cuEventElapsedTime(&milliseconds, events[0][0], events[i][0]);
    }
}

static void launch_nothing(void)
{
    for (int i = 0; i < LAUNCHES_PER_WAIT; i++)
        cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

static void read_clock(void)
{
    for (int i = 0; i < LAUNCHES_PER_WAIT; i++)
        now();
}

static void measure(void (*batch)(void))
{
    set_up();
    nothing = function_named(NOTHING);
    for (int i = 0; i < 2 * LAUNCHES_PER_WAIT; i++)
        CHECK(cuEventCreate(&events[i / 2][i % 2], 0));
    for (int i = 0; i < 10; i++)
        batch();

    double start = now();

    for (long done = 0; done < parameter; done += LAUNCHES_PER_WAIT)
        batch();
    printf("%.2f\n", (now() - start) / (double)parameter);
}

static void plain(void)
{
    measure(launch_only);
}

static void timed(void)
{
    measure(launch_with_events);
}

static void refused(void)
{
    measure(launch_nothing);
}

static void clocked(void)
{
    measure(read_clock);
}

const struct scenario scenarios[] = {
    {"plain", plain}, {"timed", timed}, {"refused", refused}, {"clock", clocked}, {NULL}};
