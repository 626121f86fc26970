// SPDX-License-Identifier: MIT
/* The CUDA tracer on the test double, beside a program that times its launches itself. */
#include "rounds.h"

#define LAUNCHES 2000000

void measure_cuda(void)
{
    enum {
        PLAIN,
        FLOOR,
        RECORDED,
        OLD,
        CLOCK
    };
    struct contender table[] = {
        [PLAIN] = {.name = "untraced", .program = CUDA_LOOP("plain", TEXT(LAUNCHES))},
        [FLOOR] = {.name = "floor: its own times", .program = CUDA_LOOP("timed", TEXT(LAUNCHES))},
        [RECORDED] = {.name = "record", RECORD("-q"), .check = NOTHING_LOST},
        [OLD] = {.name = "0.1.0", BASELINE("record", "-q", "-o", trace), .most_rounds = 5},
        [CLOCK] = {.program = CUDA_LOOP("clock", TEXT(LAUNCHES))},
    };

    if (!exists(cuda_loop)) {
        puts("\nCUDA is left out: there is no CUDA toolkit to build the test double with");
        return;
    }
    run_rounds(table, LENGTH(table), 7);

    struct series clock = table[CLOCK].printed[0];
    struct series seconds_of_reads = scaled(clock, LAUNCHES / 1e9);

    print_table("2 million CUDA launches on the test double", table, LENGTH(table), "launch",
                LAUNCHES);
    print_figure("a clock read:", clock, " ns", NULL);
    print_figure("record: floor +",
                 over(minus(table[RECORDED].seconds, table[FLOOR].seconds), seconds_of_reads),
                 " clock reads", "required 6, aim 4");
    print_figure("0.1.0: floor +",
                 over(minus(table[OLD].seconds, table[FLOOR].seconds), seconds_of_reads),
                 " clock reads", NULL);
}
