// SPDX-License-Identifier: MIT
/* Compares two arrays by their element type. */
#pragma once
#include "shared/events/elements.h"

/*
 * All zero is exact: the same bits, except that any NaN is like any other. Otherwise two finite
 * numbers agree if |actual - expected| <= absolute + relative * |expected|, or within `ulp`.
 * Two integers agree if they are at most `integer` apart. Unknown types are always exact.
 */
struct tolerance {
    double relative, absolute;
    uint64_t ulp;
    uint64_t integer[sizeof(uint64_t) + 1]; /* by the integer's size in bytes */
};

struct comparison {
    struct element element;
    struct tolerance tolerance;
    const uint8_t *expected, *actual;
    uint64_t bytes;
    uint64_t start; /* the byte offset of element 0 */
    /* Optional: returns true if a difference in these bytes is to be ignored. */
    bool (*excuses)(void *context, uint64_t offset, size_t size);
    void *context;
};

/* Counts and indices are in scalars from `start`, or in bytes if the type is unknown. */
struct mismatch {
    struct element element;
    uint64_t count, total, excused;
    int64_t first, worst;
    uint64_t expected, actual;          /* the bits at `first` */
    double worst_error, worst_relative; /* infinite where only one side is a number */
    uint64_t worst_ulp;
};

struct mismatch compare_values(const struct comparison *comparison);

static inline bool scalar_is_signed_integer(enum scalar_type type)
{
    return type == SCALAR_I8 || type == SCALAR_I16 || type == SCALAR_I32 || type == SCALAR_I64;
}

/* Converts the bits of any floating-point type to a double. */
double real_value(enum scalar_type type, uint64_t bits);
