// SPDX-License-Identifier: MIT
/* flyrec check on real recordings of two lengths, beside flyrec stat, which only reads them. */
#include "bench.h"

#define RUNS 3

static const char queues[] = BENCH_FOLDER "/queues";

/* Returns the seconds of check. */
static double measure_length(const char *commands)
{
    const char *checking[] = {flyrec, "check", trace, NULL};
    double check[RUNS], floor[RUNS];

    unlink(trace);
    /* PoCL's device without threads is the quickest at commands that do nothing. */
    run_words((const char *[]){flyrec, "record", "-q", "-o", trace, "/usr/bin/env",
                               "POCL_DEVICES=basic", queues, commands, NULL},
              false);
    for (int i = 0; i < RUNS; i++) {
        floor[i] = run_words((const char *[]){flyrec, "stat", trace, NULL}, false).seconds;
        check[i] = run_words(checking, false).seconds;
    }
    printf("check            %s commands in 16 queues: %.2f s and %.0f MB; stat takes %.2f s\n",
           commands, median(check), run_words(checking, true).own_megabytes, median(floor));
    return median(check);
}

void measure_check(void)
{
    double first = measure_length("1000000"), second = measure_length("10000000");

    printf("                 the first is required in 5 s; ten times as many take %.1f times as "
           "long\n",
           second / first);
}
