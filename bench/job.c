// SPDX-License-Identifier: MIT
/* `flyrec stat` over the files of many ranks, beside one of them. */
#include "bench.h"

#define MOST_RANKS 1000
#define ROUNDS 3

static const char workload[] = BENCH_FOLDER "/workload";

static void measure_stat(size_t ranks)
{
    const char *words[MOST_RANKS + 8] = {"/bin/sh", "-c",   "exec \"$@\" >/dev/null",
                                         "sh",      flyrec, "stat"};
    double seconds[ROUNDS];

    for (size_t i = 0; i < ranks; i++)
        words[6 + i] = trace;
    for (int i = 0; i < ROUNDS; i++)
        seconds[i] = run_words(words, false).seconds;
    printf("stat, %4zu ranks %.2f ms for each; %.1f MB\n", ranks,
           1e3 * median(seconds) / (double)ranks, run_words(words, true).own_megabytes);
}

void measure_job(void)
{
    const char *words[] = {flyrec, "record", "-q", "-o", trace, workload, "launch", "4000", NULL};

    unlink(trace);
    run_words(words, false);
    for (size_t ranks = 1; ranks <= MOST_RANKS; ranks *= 10)
        measure_stat(ranks);
}
