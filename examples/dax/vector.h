// SPDX-License-Identifier: MIT
/* Elements of any fixed width, so that the rest need not tell bits from bytes. */
#pragma once

#include "dax.h"

#include <stdbool.h>

typedef unsigned __int128 element_t;

struct vector {
    uint8_t *data; /* null if there is nothing to read */
    uint64_t elements;
    unsigned width, offset; /* in bits */
};

/* What a command goes through from end to end. `second` is src2, or the mask. */
struct operands {
    struct vector source, second, output;
    struct vector run_lengths; /* of the source's elements, if it has DAX_RLE */
    bool adds_one;             /* to each of those */
};

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline bool is_within(uint64_t number, uint64_t least, uint64_t most)
{
    return number >= least && number <= most;
}

static inline bool is_power_of_two(uint64_t number)
{
    return __builtin_popcountll(number) == 1;
}

static inline uint64_t bytes_for(uint64_t bits)
{
    return (bits + 7) / 8;
}

static inline struct vector vector_of(const dax_vec_t *vec)
{
    const unsigned unit = vec->format & DAX_BITS ? 1 : 8;

    return (struct vector){vec->data, vec->elements, vec->elem_width * unit, vec->offset};
}

static inline uint64_t bit_of(const struct vector *vector, uint64_t index)
{
    return vector->offset + index * vector->width;
}

static inline uint64_t size_of(const struct vector *vector)
{
    return vector->elements ? bytes_for(bit_of(vector, vector->elements)) : 0;
}

static inline struct vector slice(const struct vector *vector, uint64_t first, uint64_t elements)
{
    const uint64_t bit = bit_of(vector, first);

    return (struct vector){vector->data + bit / 8, elements, vector->width, bit % 8};
}

static inline element_t load(const struct vector *vector, uint64_t index)
{
    const uint64_t first = bit_of(vector, index), end = first + vector->width;
    element_t value = vector->data[first / 8] & 0xff >> first % 8;

    for (uint64_t byte = first / 8 + 1; byte < bytes_for(end); byte++)
        value = value << 8 | vector->data[byte];
    return value >> -end % 8;
}

/* For one bit, or whole bytes. A bit clears those after it in its byte, so store them in order. */
static inline void store(const struct vector *vector, uint64_t index, element_t value)
{
    const uint64_t bit = bit_of(vector, index);
    uint8_t *first = vector->data + bit / 8;

    if (vector->width == 1)
        *first = (bit % 8 ? *first : 0) | value << (7 - bit % 8);
    for (unsigned byte = vector->width / 8; byte-- > 0; value >>= 8)
        first[byte] = value;
}
