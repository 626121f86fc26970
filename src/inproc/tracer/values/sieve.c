// SPDX-License-Identifier: MIT
#include "inproc/tracer/values/sieve.h"

#include <string.h>

#define VECTOR_BYTES sizeof(words32)

typedef int32_t words32 __attribute__((vector_size(16)));
typedef uint64_t words64 __attribute__((vector_size(16)));

static ALWAYS_INLINE words32 load_vector(const uint8_t *data)
{
    words32 vector;

    memcpy(&vector, data, sizeof vector);
    return vector;
}

static ALWAYS_INLINE words32 greater(words32 a, words32 b)
{
    words32 is_a = a > b;

    return (a & is_a) | (b & ~is_a);
}

uint64_t sieve_greatest(const uint8_t *data, size_t size, size_t width)
{
    words32 first = {0}, second = {0};
    uint64_t greatest = 0;
    size_t at = 0;

    if (width == sizeof(uint64_t)) {
        for (; at + width <= size; at += width)
            greatest = max_u64(greatest, load_unsigned(data + at, sizeof(uint64_t)) & INT64_MAX);
        return greatest;
    }
    for (; at + 2 * VECTOR_BYTES <= size; at += 2 * VECTOR_BYTES) {
        first = greater(first, load_vector(data + at) & INT32_MAX);
        second = greater(second, load_vector(data + at + VECTOR_BYTES) & INT32_MAX);
    }
    first = greater(first, second);
    for (size_t i = 0; i < VECTOR_BYTES / sizeof(int32_t); i++)
        greatest = max_u64(greatest, (uint64_t)first[i]);
    for (; at + width <= size; at += width)
        greatest = max_u64(greatest, load_unsigned(data + at, sizeof(int32_t)) & INT32_MAX);
    return greatest;
}

uint64_t sieve_sums(const uint8_t *data, size_t size, uint64_t mask, uint64_t addend)
{
    words64 sums = {0};
    size_t at = 0;

    for (; at + 2 * VECTOR_BYTES <= size; at += 2 * VECTOR_BYTES)
        sums |= (((words64)load_vector(data + at) & mask) + addend) |
                (((words64)load_vector(data + at + VECTOR_BYTES) & mask) + addend);

    uint64_t all = sums[0] | sums[1];

    for (; at + sizeof all <= size; at += sizeof all)
        all |= (load_unsigned(data + at, sizeof all) & mask) + addend;
    return all;
}

bool sieve_has_word(const uint8_t *data, size_t size, const int32_t magnitudes[static 2],
                    int32_t exact)
{
    words32 found = {0};
    size_t at = 0;

    for (; at + VECTOR_BYTES <= size; at += VECTOR_BYTES) {
        words32 words = load_vector(data + at), bare = words & INT32_MAX;

        found |= (bare == magnitudes[0]) | (bare == magnitudes[1]) | (words == exact);
    }

    bool has = found[0] | found[1] | found[2] | found[3];

    for (; at + sizeof exact <= size; at += sizeof exact) {
        int32_t word = (int32_t)load_signed(data + at, sizeof word), bare = word & INT32_MAX;

        has |= bare == magnitudes[0] || bare == magnitudes[1] || word == exact;
    }
    return has;
}
