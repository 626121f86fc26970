// SPDX-License-Identifier: MIT
/* What armed triggers add to a launch, beside a plain recording. */
#include "rounds.h"

static void measure_on(const char *name, const char *const *program)
{
    struct contender table[] = {{RECORD("-q"), .program = program},
                                {RECORD("-q", "--on=error,oom,hang=60")},
                                {RECORD("-q")}};
    const struct series *plain = table[0].printed;

    run_rounds(table, LENGTH(table), 21);
    printf("%-16s a recorded launch takes %.0f ns; with armed "
           "triggers %.2fx, and a second plain run %.2fx\n",
           name, middle(*plain), middle(over(table[1].printed[0], *plain)),
           middle(over(table[2].printed[0], *plain)));
}

void measure_incidents(void)
{
    static const char workload[] = BENCH_FOLDER "/workload";

    measure_on("PoCL", WORDS(workload, "launch", "50000"));
    if (exists(cuda_loop))
        measure_on("CUDA's double", CUDA_LOOP("plain", "50000"));
}
