// SPDX-License-Identifier: MIT
/* Prints the nanoseconds of a pass through a loop: empty, and then with each unattached probe. */
#include <flyrec/command.h>

#include <stdio.h>

#define PASSES 200000000

FLYREC_DECLARE_PROVIDER(bench, );
FLYREC_DEFINE_PROVIDER(bench, , "work");

#define TIME(statement)                                       \
    do {                                                      \
        uint64_t start = flyrec_now_();                       \
        for (long i = 0; i < PASSES; i++) {                   \
            __asm__ volatile("" : : : "memory");              \
            statement;                                        \
        }                                                     \
        printf("%f\n", (double)flyrec_since(start) / PASSES); \
    } while (0)

int main(void)
{
    TIME((void)0);
    TIME(FLYREC_POST(bench, NULL, NULL, (void *)i));
    TIME(FLYREC_EXECUTE(bench, FLYREC_FILTER(1, 0, 0), NULL, &(struct flyrec_result){0, 0, i},
                        &(struct flyrec_performance)FLYREC_PERFORMANCE_INIT));
    return 0;
}
