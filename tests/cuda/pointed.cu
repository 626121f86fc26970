// SPDX-License-Identifier: MIT
/* Kernels with trace points. Like kernels.cu, it is compiled for the test double too. */
#include <flyrec/device.h>

template <class T> static __device__ void tell(T value)
{
    FLYREC_TRACE("has %.1f", value);
}

extern "C" __global__ void chatty(float *x)
{
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;

    FLYREC_BEGIN(KERNEL, "");
    tell(x[i % 16]);
    if (i == 1)
        FLYREC_CRIT("item %u is odd", i);
    FLYREC_END(KERNEL, "");
}

extern "C" __global__ void stuck(volatile int *flag)
{
    FLYREC_TRACE("waiting for %d", 7);
    while (!*flag)
        continue;
}
