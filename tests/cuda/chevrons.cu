// SPDX-License-Identifier: MIT
/* Launches kernels of each kind with <<<>>>. The size of a block is the line of its launch. */

__global__ void ordinary(float *)
{
}

extern "C" __global__ void unmangled(float *)
{
}

static __global__ void local(float *)
{
}

template <class T, int N> __global__ void templated(T *)
{
}

namespace outer
{
namespace inner
{
__global__ void nested(float *)
{
}

template <class T> __global__ void both(T *)
{
}
} // namespace inner
} // namespace outer

namespace
{
__global__ void anonymous(float *)
{
}
} // namespace

template <class F> __global__ void apply(F)
{
}

struct Functor {
};

static volatile int launched; /* so that no launch is a tail call */

/* As is usual, it has the name of its kernel. */
__attribute__((noinline)) void ordinary(float *x, int)
{
    ordinary<<<1, __LINE__>>>(x);
    launched = 1;
}

__attribute__((noinline)) void launch_each(float *x)
{
    ordinary<<<1, __LINE__>>>(x);
    unmangled<<<1, __LINE__>>>(x);
    local<<<1, __LINE__>>>(x);
    templated<float, 4><<<1, __LINE__>>>(x);
    outer::inner::nested<<<1, __LINE__>>>(x);
    outer::inner::both<<<1, __LINE__>>>(x);
    anonymous<<<1, __LINE__>>>(x);
    apply<<<1, __LINE__>>>(Functor());
    launched = 1;
}

int main()
{
    launch_each(nullptr);
    ordinary(nullptr, 0);
    return !launched;
}
