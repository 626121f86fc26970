// SPDX-License-Identifier: MIT
/* What armed triggers add to a launch, beside a plain recording. */
#include "bench.h"

#define ROUNDS 21
#define CUDA_FOLDER BENCH_FOLDER "/../tests/cuda"

static double time_launch(const char *program, const char *loop, const char *option)
{
    static const char driver[] = "LD_LIBRARY_PATH=" CUDA_FOLDER "/cuda_double";
    const char *words[] = {"/usr/bin/env",
                           driver,
                           "DOUBLE_LATENCY_US=0",
                           flyrec,
                           "record",
                           "-q",
                           "-o",
                           trace,
                           option,
                           program,
                           loop,
                           "50000",
                           NULL};

    unlink(trace);
    return run_words(words, false).numbers[0];
}

static void measure_on(const char *name, const char *program, const char *loop)
{
    double plain[ROUNDS], again[ROUNDS], armed[ROUNDS];

    for (int i = 0; i < ROUNDS; i++) {
        plain[i] = time_launch(program, loop, "-q");
        armed[i] = time_launch(program, loop, "--on=error,oom,hang=60") / plain[i];
        again[i] = time_launch(program, loop, "-q") / plain[i];
    }
    printf("%-16s a recorded launch takes %.0f ns; with armed "
           "triggers %.2fx, and a second plain run %.2fx\n",
           name, median(plain), median(armed), median(again));
}

void measure_incidents(void)
{
    measure_on("PoCL", BENCH_FOLDER "/workload", "launch");
    if (access(CUDA_FOLDER "/cuda_loop", X_OK) == 0)
        measure_on("CUDA's double", CUDA_FOLDER "/cuda_loop", "plain");
}
