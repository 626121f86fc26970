// SPDX-License-Identifier: MIT
#include "tool/reader/compare.h"

#include <math.h>

#define BLOCK_BYTES 4096

/* For the types of one or two bytes, which C lacks. */
static double narrow_value(enum scalar_type type, uint64_t bits)
{
    uint64_t sign = 1ull << (8 * scalar_size(type) - 1), magnitude = bits & (sign - 1);
    uint64_t infinity = scalar_exponent(type), unit = infinity & -infinity;
    int shift = __builtin_ctzll(unit), exponent = (int)(magnitude >> shift);
    int least = 1 - (int)(infinity >> shift >> 1) - shift;
    double value = magnitude >= scalar_nonfinite(type) ? (magnitude == infinity ? INFINITY : NAN)
                   : exponent
                       ? ldexp((double)(unit | (magnitude & (unit - 1))), least + exponent - 1)
                       : ldexp((double)magnitude, least);

    return bits & sign ? -value : value;
}

double real_value(enum scalar_type type, uint64_t bits)
{
    uint32_t single_bits = (uint32_t)bits;
    double wide;
    float single;

    memcpy(&wide, &bits, sizeof wide);
    memcpy(&single, &single_bits, sizeof single);
    return type == SCALAR_DOUBLE ? wide : type == SCALAR_FLOAT ? single : narrow_value(type, bits);
}

/* Maps a float to an integer in the same order, so that a difference counts ULPs. */
static uint64_t rank_of(uint64_t bits, size_t size)
{
    uint64_t sign = 1ull << (8 * size - 1);

    return bits & sign ? sign - (bits & ~sign) : sign + bits;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

struct deviation {
    double absolute, relative;
    uint64_t ulp;
};

/* `expected` and `actual` are bit patterns that differ. */
static bool reals_agree(const struct comparison *comparison, uint64_t expected, uint64_t actual,
                        struct deviation *deviation)
{
    const struct tolerance *tolerance = &comparison->tolerance;
    enum scalar_type scalar = comparison->element.scalar;
    double want = real_value(scalar, expected), have = real_value(scalar, actual);

    *deviation = (struct deviation){INFINITY, INFINITY, UINT64_MAX};
    if (!isfinite(want) || !isfinite(have))
        return isnan(want) && isnan(have);
    deviation->absolute = fabs(have - want);
    deviation->relative = deviation->absolute != 0 ? deviation->absolute / fabs(want) : 0;
    deviation->ulp =
        distance(rank_of(expected, scalar_size(scalar)), rank_of(actual, scalar_size(scalar)));
    if (tolerance->relative == 0 && tolerance->absolute == 0 && !tolerance->ulp)
        return false;
    return deviation->ulp <= tolerance->ulp ||
           deviation->absolute <= tolerance->absolute + tolerance->relative * fabs(want);
}

/* Fixed-point sums are often kept in a ulong whatever their sign, so there -1 is next to 0. */
static bool integers_agree(const struct comparison *comparison, uint64_t expected, uint64_t actual,
                           struct deviation *deviation)
{
    enum scalar_type scalar = comparison->element.scalar;
    uint64_t bias = scalar_is_signed_integer(scalar) ? 1ull << (8 * scalar_size(scalar) - 1) : 0;
    uint64_t apart = distance(expected ^ bias, actual ^ bias),
             magnitude = distance(expected ^ bias, bias);

    if (scalar == SCALAR_U64) {
        apart = min_u64(apart, -apart);
        magnitude = min_u64(magnitude, -magnitude);
    }
    deviation->absolute = (double)apart;
    deviation->relative = magnitude ? (double)apart / (double)magnitude : INFINITY;
    return scalar != SCALAR_UNKNOWN && apart <= comparison->tolerance.integer[scalar_size(scalar)];
}

static void compare_at(const struct comparison *comparison, uint64_t at, size_t size,
                       struct mismatch *found)
{
    struct element element = comparison->element;
    uint64_t expected = 0, actual = 0;
    int64_t index = (int64_t)(at - comparison->start) / (int64_t)size;
    struct deviation deviation = {0};

    /* The last element may be incomplete. */
    memcpy(&expected, comparison->expected + at, min_u64(size, comparison->bytes - at));
    memcpy(&actual, comparison->actual + at, min_u64(size, comparison->bytes - at));
    if (expected == actual ||
        (element.lanes < element.stride && (uint64_t)index % element.stride >= element.lanes))
        return;
    if ((scalar_is_real(element.scalar) ? reals_agree : integers_agree)(comparison, expected,
                                                                        actual, &deviation))
        return;
    if (comparison->excuses &&
        comparison->excuses(comparison->context, at, min_u64(size, comparison->bytes - at))) {
        found->excused++;
        return;
    }
    if (found->count++ == 0) {
        found->first = index;
        found->expected = expected;
        found->actual = actual;
    }
    if (found->count == 1 || deviation.absolute > found->worst_error) {
        found->worst = index;
        found->worst_error = deviation.absolute;
        found->worst_relative = deviation.relative;
        found->worst_ulp = deviation.ulp;
    }
}

struct mismatch compare_values(const struct comparison *comparison)
{
    struct element element = comparison->element;
    size_t size = element.scalar == SCALAR_UNKNOWN ? 1 : scalar_size(element.scalar);
    uint64_t scalars = (comparison->bytes + size - 1) / size;
    struct mismatch found = {.element = element,
                             .total = scalars -
                                      scalars / element.stride * (element.stride - element.lanes)};

    for (uint64_t block = 0; block < comparison->bytes; block += BLOCK_BYTES) {
        uint64_t end = min_u64(block + BLOCK_BYTES, comparison->bytes);

        if (memcmp(comparison->expected + block, comparison->actual + block, end - block) == 0)
            continue;
        for (uint64_t at = block; at < end; at += size)
            compare_at(comparison, at, size, &found);
    }
    return found;
}
