// SPDX-License-Identifier: MIT
/* SYCL takes the root of a negative number, through pointers that are inside a struct. */
#include <sycl/sycl.hpp>

#include <cstdio>
#include <numeric>

struct arrays {
    float *numbers, *roots;
};

int main()
{
    const size_t count = 1024;
    sycl::queue queue{sycl::cpu_selector_v, sycl::property::queue::in_order{}};
    float *halves = sycl::malloc_shared<float>(count, queue);
    const arrays both{sycl::malloc_shared<float>(count, queue),
                      sycl::malloc_device<float>(count, queue)};
    float *roots = both.roots;

    std::iota(both.numbers, both.numbers + count, -1.0f);
    queue.parallel_for<class root>(
        count, [=](sycl::id<1> i) { both.roots[i] = sycl::sqrt(both.numbers[i]); });
    queue.parallel_for<class halve>(count, [=](sycl::id<1> i) { halves[i] = roots[i] / 2; }).wait();
    std::printf("%f\n", halves[0]);
    for (float *memory : {halves, both.numbers, both.roots})
        sycl::free(memory, queue);
}
