// SPDX-License-Identifier: MIT
/*
 * Stands in for NVIDIA's static runtime, which does not start on the test double. It has what
 * nvcc's host code calls. Whatever the kernel, it launches one that does nothing, with the same
 * block.
 */
#include "cuda_scenario.h"

struct dimensions {
    unsigned x, y, z;
};

static struct dimensions pushed;

/* NOLINTBEGIN(bugprone-reserved-identifier) */

void **__cudaRegisterFatBinary(void *binary)
{
    set_up();
    return binary;
}

void __cudaRegisterFatBinaryEnd(void)
{
}

void __cudaUnregisterFatBinary(void)
{
}

void __cudaRegisterFunction(void)
{
}

void __cudaInitModule(void)
{
}

int __cudaGetKernel(void)
{
    return 0;
}

int __cudaPushCallConfiguration(struct dimensions grid, struct dimensions block)
{
    (void)grid;
    pushed = block;
    return 0;
}

int __cudaPopCallConfiguration(void)
{
    return 0;
}

/* NVIDIA's inner functions have such names. */
static __attribute__((noinline)) void libcudart_static_0a1b2c(void)
{
    CHECK(cuLaunchKernel(function_named(NOTHING), 1, 1, 1, pushed.x, 1, 1, 0, NULL,
                         ARGUMENTS(&x, &y, &(int){0}), NULL));
}

int __cudaLaunchKernel(void)
{
    libcudart_static_0a1b2c();
    return 0;
}

/* NOLINTEND(bugprone-reserved-identifier) */
