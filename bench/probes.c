// SPDX-License-Identifier: MIT
/* What the probes cost while nobody is attached and nothing is recorded. */
#include "bench.h"

#define ROUNDS 21
#define CUDA_FOLDER BENCH_FOLDER "/../tests/cuda"

static const char workload[] = BENCH_FOLDER "/workload";

static void measure_unattached(void)
{
    const char *words[] = {BENCH_FOLDER "/unattached", NULL};
    double loop[5], post[5], execute[5];

    for (int i = 0; i < 5; i++) {
        struct outcome outcome = run_words(words, false);

        loop[i] = outcome.numbers[0];
        post[i] = outcome.numbers[1];
        execute[i] = outcome.numbers[2];
    }
    printf("unattached probe post %.2f ns, execute %.2f ns, with a loop of %.2f ns (required 1)\n",
           median(post), median(execute), median(loop));
}

/* `preload` is an assignment to LD_PRELOAD. */
static double time_call(const char *preload, const char *loop)
{
    const char *words[] = {"/usr/bin/env", preload, "FLYREC_RECORD=0", "CLI_SuppressLogging=1",
                           workload,       loop,    "10000000",        NULL};

    return run_words(words, false).numbers[0];
}

static void measure_call(const char *loop, const char *function)
{
    const char *peer = getenv("FLYREC_BENCH_PEER");
    double bare[ROUNDS], added[ROUNDS], peers[ROUNDS];
    char preload_peer[4096];

    snprintf(preload_peer, sizeof preload_peer, "LD_PRELOAD=%s", peer ? peer : "");
    for (int i = 0; i < ROUNDS; i++) {
        bare[i] = time_call("LD_PRELOAD=", loop);
        added[i] = time_call("LD_PRELOAD=" FLYREC_PRELOAD, loop) - bare[i];
        peers[i] = peer ? time_call(preload_peer, loop) - bare[i] : 0;
    }
    printf("idle call        %s takes %.1f ns; preloaded, %.1f ns more (required 5)", function,
           median(bare), median(added));
    if (peer)
        printf("; the peer %.1f ns more", median(peers));
    putchar('\n');
}

static double time_cuda(const char *preload)
{
    const char *words[] = {"/usr/bin/env",
                           preload,
                           "FLYREC_RECORD=0",
                           "LD_LIBRARY_PATH=" CUDA_FOLDER "/cuda_double",
                           CUDA_FOLDER "/cuda_loop",
                           "refused",
                           "10000000",
                           NULL};

    return run_words(words, false).numbers[0];
}

static void measure_cuda_call(void)
{
    double bare[ROUNDS], added[ROUNDS];

    if (access(CUDA_FOLDER "/cuda_loop", X_OK) != 0)
        return;
    for (int i = 0; i < ROUNDS; i++) {
        bare[i] = time_cuda("LD_PRELOAD=");
        added[i] = time_cuda("LD_PRELOAD=" FLYREC_PRELOAD) - bare[i];
    }
    printf("idle call        a refused cuLaunchKernel takes %.1f ns on the test double; preloaded, "
           "%.1f ns more (required 5)\n",
           median(bare), median(added));
}

void measure_probes(void)
{
    measure_unattached();
    measure_call("argument", "clSetKernelArg");
    measure_call("query", "clGetMemObjectInfo");
    measure_call("refused", "a refused clEnqueueNDRangeKernel");
    measure_cuda_call();
}
