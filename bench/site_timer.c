// SPDX-License-Identifier: MIT
/*
 * site_timer [LIBPYTHON SCRIPT] prints the nanoseconds that the tracer's site_of() adds to a call
 * with 30 frames above it, native or of Python. The calls come from 100 sites in turn.
 */
#include "hundred_sites.h"
#include "inproc/tracer/session.h"
#include "inproc/tracer/sites/sites.h"

#include <dlfcn.h>
#include <stdio.h>

#define DEPTH 30
#define PASSES 2000
#define ROUNDS 9

__attribute__((noinline, visibility("default"))) unsigned call_api(int takes_site);

unsigned call_api(int takes_site)
{
    unsigned site = takes_site ? site_of(__builtin_return_address(0)) : 0;

    KEEP_FRAME();
    return site;
}

static __attribute__((noinline)) void descend(int depth, int takes_site)
{
    if (depth)
        descend(depth - 1, takes_site);
    else
        call_api(takes_site);
    KEEP_FRAME();
}

static double time_calls(int takes_site)
{
    uint64_t start = clock_ns(CLOCK_MONOTONIC);

    for (int i = 0; i < PASSES; i++) {
        FROM_100_SITES(descend(DEPTH - 1, takes_site));
    }
    return (double)(clock_ns(CLOCK_MONOTONIC) - start) / PASSES / 100;
}

int main(int argc, char **argv)
{
    double best[2] = {1e9, 1e9};

    if (!session_start())
        return 1;
    if (argc == 3) {
        void *python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);

        return python ? ((int (*)(int, char **))dlsym(python, "Py_BytesMain"))(2, argv + 1) : 1;
    }
    for (int i = 0; i < 2 * ROUNDS; i++) {
        double ns = time_calls(i % 2);

        best[i % 2] = ns < best[i % 2] ? ns : best[i % 2];
    }
    printf("%f\n", best[1] - best[0]);
    return 0;
}
