// SPDX-License-Identifier: MIT
/* What the probes cost while nobody is attached and nothing is recorded. */
#include "rounds.h"

#define CALLS "10000000"

static const char workload[] = BENCH_FOLDER "/workload";

static void measure_unattached(void)
{
    enum {
        LOOP,
        POST,
        EXECUTE
    };
    struct contender alone = {.program = WORDS(BENCH_FOLDER "/unattached")};

    run_rounds(&alone, 1, 5);
    printf("unattached probe post %.2f ns, execute %.2f ns, with a loop of %.2f ns (required 1)\n",
           middle(alone.printed[POST]), middle(alone.printed[EXECUTE]),
           middle(alone.printed[LOOP]));
}

static void measure_call(const char *function, const char *const *program, bool is_opencl)
{
    static const char preload[] = "LD_PRELOAD=" FLYREC_PRELOAD;
    struct contender table[] = {
        {.program = program},
        {.tool = WORDS("env", preload, "FLYREC_RECORD=0")},
        {.tool = WORDS("env", peer_preload, "CLI_SuppressLogging=1"),
         .is_absent = !peer || !is_opencl},
    };
    const struct series *bare = table[0].printed;

    run_rounds(table, LENGTH(table), 21);
    printf("idle call        %s takes %.1f ns; preloaded, %.1f ns more (required 5)", function,
           middle(*bare), middle(minus(table[1].printed[0], *bare)));
    if (!table[2].is_absent)
        printf("; the peer %.1f ns more", middle(minus(table[2].printed[0], *bare)));
    putchar('\n');
}

void measure_probes(void)
{
    measure_unattached();
    measure_call("clSetKernelArg", WORDS(workload, "argument", CALLS), true);
    measure_call("clGetMemObjectInfo", WORDS(workload, "query", CALLS), true);
    measure_call("a refused clEnqueueNDRangeKernel", WORDS(workload, "refused", CALLS), true);
    if (exists(cuda_loop))
        measure_call("a refused cuLaunchKernel on the test double", CUDA_LOOP("refused", CALLS),
                     false);
}
