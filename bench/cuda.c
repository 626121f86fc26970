// SPDX-License-Identifier: MIT
/* The CUDA tracer on the test double, beside a program that times its launches itself. */
#include "bench.h"

#include <sys/stat.h>

#define PAIRS 21
#define LAUNCHES "100000"
#define CUDA_FOLDER BENCH_FOLDER "/../tests/cuda"

static const char loop[] = CUDA_FOLDER "/cuda_loop";

static const char driver[] = "LD_LIBRARY_PATH=" CUDA_FOLDER "/cuda_double";

static double run_loop(bool traced, const char *name)
{
    const char *words[] = {flyrec, "record",       "-q",     "-o",
                           trace,  "/usr/bin/env", driver,   "DOUBLE_LATENCY_US=0",
                           loop,   name,           LAUNCHES, NULL};

    if (traced)
        unlink(trace);
    return run_words(words + (traced ? 0 : 5), false).numbers[0];
}

void measure_cuda(void)
{
    double clock[PAIRS], plain[PAIRS], floor[PAIRS], added[PAIRS], calls[PAIRS];
    struct stat file;

    if (access(loop, X_OK) != 0) {
        puts("CUDA launch      skipped: there is no CUDA toolkit to build the test double with");
        return;
    }
    for (int i = 0; i < PAIRS; i++) {
        clock[i] = run_loop(false, "clock");
        plain[i] = run_loop(false, "plain");
        floor[i] = run_loop(false, "timed");
        added[i] = run_loop(true, "plain") - floor[i];
        calls[i] = added[i] / clock[i];
    }
    printf("CUDA launch      on the test double %.0f ns, with its event calls %.0f ns; recording "
           "adds %.0f ns to that\n"
           "                 = %.1f clock_gettime calls of %.1f ns (required 10); %.1f bytes a "
           "launch\n",
           median(plain), median(floor), median(added), median(calls), median(clock),
           stat(trace, &file) == 0 ? (double)file.st_size / strtod(LAUNCHES, NULL) : -1);
}
