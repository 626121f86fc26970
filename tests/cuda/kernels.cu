// SPDX-License-Identifier: MIT
/* nvcc makes the fatbins from this, and the host's compiler makes what the test double runs. */
#ifndef GAIN
#define GAIN 2
#endif

struct Pair {
    int count, unused;
    double *values;
};

__constant__ float gain = GAIN;

static __device__ unsigned item()
{
    return (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x * blockDim.y +
           threadIdx.y * blockDim.x + threadIdx.x;
}

__global__ void saxpy(unsigned n, float a, const float *__restrict__ x, float *y)
{
    if (item() < n)
        y[item()] += a * x[item()];
}

namespace demo
{
template <class T> __global__ void scale(char tag, Pair pair, T factor)
{
    if (tag && (int)item() < pair.count)
        pair.values[item()] *= factor;
}

template __global__ void scale<double>(char, Pair, double);
} // namespace demo

typedef float real;

extern "C" __global__ void plain(real *x, int step)
{
    x[item()] += (real)step;
}

__global__ void amplify(float *x)
{
    x[item()] *= gain;
}

__global__ void gather(const float *const *table, float *out)
{
    out[item()] = *table[item()];
}

__global__ void store(int *target)
{
    *target = 7;
}

__global__ void spin(volatile int *flag)
{
    while (!*flag)
        continue;
}

__global__ void nothing(const float *, float *, int)
{
}
