// SPDX-License-Identifier: MIT
/* Writes bits from the lowest up, as all of zstd's bit streams have them. */
#pragma once

#include "shared/base/basics.h"

#include <string.h>

#define BITS_PER_FLUSH 56

/* For the inner loops. zstd_block_create() checks that the processor has these instructions. */
#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#else
#define WITH_AVX2
#endif

/* It stores whole words, so the buffer needs 8 bytes to spare. */
struct bits {
    uint8_t *at;
    uint64_t pending;
    uint64_t count; /* of the pending bits */
};

/* `value` must fit `count` bits. Add at most BITS_PER_FLUSH bits between two flushes. */
static ALWAYS_INLINE void bits_add(struct bits *bits, uint64_t value, uint64_t count)
{
    bits->pending |= value << bits->count;
    bits->count += count;
}

static ALWAYS_INLINE void bits_flush(struct bits *bits)
{
    memcpy(bits->at, &bits->pending, sizeof bits->pending);
    bits->at += bits->count / 8;
    bits->pending >>= bits->count & ~7ull;
    bits->count %= 8;
}

/* Fills up the last byte, and returns the end. */
static ALWAYS_INLINE uint8_t *bits_end(struct bits *bits)
{
    bits_flush(bits);
    return bits->at + (bits->count != 0);
}

/* Ends a stream that is read backwards. Its reader begins after the highest bit that is set. */
static ALWAYS_INLINE uint8_t *bits_end_with_mark(struct bits *bits)
{
    bits_add(bits, 1, 1);
    return bits_end(bits);
}

/* `value` must not be 0. */
static ALWAYS_INLINE unsigned highest_bit(uint32_t value)
{
    return 31 - (unsigned)__builtin_clz(value);
}
