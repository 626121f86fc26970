// SPDX-License-Identifier: MIT
/*
 * What a kernel's source says of the values that it stores through a parameter. --nan learns from
 * it whether integers are the bits of floats, and whether a launch can have made an infinity
 * itself. The numbers here are stored: add to them, never change them.
 */
#pragma once

#include "shared/events/elements.h"

/* Each says that some statement may store such a value. */
enum store_trait {
    STORES_HALF = 1 << 0, /* the bits of that type, whatever the pointer is declared as */
    STORES_FLOAT = 1 << 1,
    STORES_DOUBLE = 1 << 2,
    STORES_INTEGER = 1 << 3,
    STORES_LOADED = 1 << 4,   /* a value that was read from memory */
    STORES_ARGUMENT = 1 << 5, /* an argument's value, other than as a bound or a divisor */
    STORES_INFINITY = 1 << 6, /* likewise, the constant INFINITY */
    STORES_MINUS_INFINITY = 1 << 7,
    STORES_COMPUTED = 1 << 8,   /* the result of floating-point arithmetic */
    STORES_QUOTIENT = 1 << 9,   /* that of a division; by one number, unless it is unbounded */
    STORES_UNBOUNDED = 1 << 10, /* one that may be infinite though all inputs are small */
    STORES_KNOWN = 1 << 11,     /* every store was followed, so the other traits are complete */
    STORES_PACKED = 1 << 12,    /* an integer's bits as a float, as by as_float() */
};

#define STORES_REALS (STORES_HALF | STORES_FLOAT | STORES_DOUBLE)

/*
 * Unless it is unbounded, a stored value is a sum of products. Each has at most `degree` of the
 * launch's floating-point inputs as factors. Its constants and integers come to at most 2 to the
 * power of `exponent`.
 */
struct stores {
    uint16_t traits, degree, exponent;
};

static inline unsigned stores_trait_of(enum scalar_type scalar)
{
    return scalar == SCALAR_HALF     ? STORES_HALF
           : scalar == SCALAR_FLOAT  ? STORES_FLOAT
           : scalar == SCALAR_DOUBLE ? STORES_DOUBLE
                                     : 0;
}

static inline struct stores stores_join(struct stores a, struct stores b)
{
    return (struct stores){.traits = a.traits | b.traits,
                           .degree = (uint16_t)max_u64(a.degree, b.degree),
                           .exponent = (uint16_t)max_u64(a.exponent, b.exponent)};
}
