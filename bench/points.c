// SPDX-License-Identifier: MIT
/*
 * The measured trace points, of libflyrec or, with WITH_LTTNG, of LTTng-UST.
 *
 * points numbers|mixed THREADS prints the nanoseconds of CPU time that a point, a clock_gettime and
 * a reading of the processor's counter take. points stream|strings|clock COUNT runs one loop
 * alone, and prints the nanoseconds of real time that a pass took.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_points.h"
#define OPEN()
#define NUMBERS(...) lttng_ust_tracepoint(bench, numbers, __VA_ARGS__)
#define MIXED(...) lttng_ust_tracepoint(bench, mixed, __VA_ARGS__)
#else
#include <flyrec/flyrec.h>
static flyrec_channel *channel;
#define OPEN() (channel = flyrec_channel_open("bench", NULL))
#define NUMBERS(...) flyrec_log(channel, 3, "request %lu at %p", __VA_ARGS__)
#define MIXED(...) flyrec_log(channel, 3, "request %lu of %s took %f", __VA_ARGS__)
#endif

#define SLICES 9
#define SLICE 200000
#define MAX_THREADS 16

typedef void loop(uint64_t count);

static char buffers[4096][64];
static loop *measured;
static pthread_barrier_t together;

/* Like a pool's addresses: there are few of them, and their order does not repeat. */
static void *buffer_of(uint64_t number)
{
    return buffers[number * number * 0x9e3779b97f4a7c15 >> 52];
}

static void numbers(uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        NUMBERS(i, buffers[i % 4096]);
}

static void scattered_numbers(uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        NUMBERS(i, buffer_of(i));
}

static void mixed(uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        MIXED(i, "the copy engine", (double)i);
}

static void read_clock(uint64_t count)
{
    struct timespec time;

    for (uint64_t i = 0; i < count; i++)
        clock_gettime(CLOCK_MONOTONIC, &time);
}

static void read_counter(uint64_t count)
{
#ifdef __x86_64__
    for (uint64_t i = 0; i < count; i++)
        __builtin_ia32_rdtsc();
#else
    read_clock(count);
#endif
}

static double time_each(loop *run, uint64_t count, clockid_t clock)
{
    struct timespec start, end;

    clock_gettime(clock, &start);
    run(count);
    clock_gettime(clock, &end);
    return ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
           (double)count;
}

static double time_of(loop *run)
{
    pthread_barrier_wait(&together);
    return time_each(run, SLICE, CLOCK_THREAD_CPUTIME_ID);
}

/* The loops take turns, so that a change in the machine's speed reaches all of them. */
static void *measure(void *sums)
{
    measured(SLICE);
    for (int slice = 0; slice < SLICES; slice++) {
        ((double *)sums)[0] += time_of(measured);
        ((double *)sums)[1] += time_of(read_clock);
        ((double *)sums)[2] += time_of(read_counter);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        loop *run;
    } alone[] = {{"stream", scattered_numbers}, {"strings", mixed}, {"clock", read_clock}};
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    pthread_t threads[MAX_THREADS];
    double sums[MAX_THREADS][3] = {0};

    OPEN();
    for (size_t i = 0; count > 0 && i < sizeof alone / sizeof alone[0]; i++) {
        if (strcmp(argv[1], alone[i].name) == 0) {
            printf("%.3f\n", time_each(alone[i].run, (uint64_t)count, CLOCK_MONOTONIC));
            return 0;
        }
    }
    if (count < 1 || count > MAX_THREADS) {
        fputs("usage: points numbers|mixed THREADS, or points stream|strings|clock COUNT\n",
              stderr);
        return 2;
    }
    measured = strcmp(argv[1], "mixed") == 0 ? mixed : numbers;
    pthread_barrier_init(&together, NULL, (unsigned)count);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, measure, sums[i]);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    for (int line = 0; line < 3; line++) {
        for (long i = 1; i < count; i++)
            sums[0][line] += sums[i][line];
        printf("%.3f\n", sums[0][line] / SLICES / (double)count);
    }
    return 0;
}
