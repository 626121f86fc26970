// SPDX-License-Identifier: MIT
/* SYCL's kinds of memory: device, shared and host allocations, and a buffer with accessors. */
#include <sycl/sycl.hpp>

#include <cstdio>
#include <numeric>
#include <vector>

int main()
{
    const size_t count = 1024;
    std::vector<float> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 1.0f);

    sycl::queue queue{sycl::cpu_selector_v};
    float *input = sycl::malloc_device<float>(count, queue);
    float *sums = sycl::malloc_shared<float>(count, queue);
    float *halves = sycl::malloc_host<float>(count, queue);

    // The queue has no order, so each command names those that it follows.
    sycl::event copied = queue.copy(numbers.data(), input, count);
    sycl::event last = queue.fill(sums, 0.0f, count);
    for (int round = 0; round < 3; round++)
        last = queue.parallel_for(count, {copied, last},
                                  [=](sycl::id<1> i) { sums[i] += sycl::sqrt(input[i]); });
    queue.parallel_for(count, last, [=](sycl::id<1> i) { halves[i] = sums[i] / 2; }).wait();

    {
        sycl::buffer<float> buffer(numbers.data(), count);
        queue.submit([&](sycl::handler &handler) {
            sycl::accessor values(buffer, handler);
            handler.parallel_for(count, [=](sycl::id<1> i) { values[i] *= halves[i]; });
        });
    }

    for (size_t i = 0; i < count; i += 200)
        std::printf("%a %a %a\n", sums[i], halves[i], numbers[i]);
    for (float *memory : {input, sums, halves})
        sycl::free(memory, queue);
}
