// SPDX-License-Identifier: MIT
/* Launches that are over a limit, and so are refused. */
#include "cuda_scenario.h"

static void refuse(unsigned blocks_y, unsigned threads_x, unsigned threads_z, unsigned shared_bytes)
{
    REQUIRE(cuLaunchKernel(function_named(AMPLIFY), 1, blocks_y, 1, threads_x, 1, threads_z,
                           shared_bytes, NULL, ARGUMENTS(&x), NULL) == CUDA_ERROR_INVALID_VALUE);
}

static void limits(void)
{
    set_up();
    refuse(1, 64, 32, 0);
    refuse(1, 1, 128, 0);
    refuse(65536, 1, 1, 0);
    refuse(0, 1, 1, 0);
    refuse(1, 1, 1, 50000);
    refuse(1, 1, 1, 1000000);
    tear_down();
}

const struct scenario scenarios[] = {{"limits", limits}, {NULL}};
