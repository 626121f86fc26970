// SPDX-License-Identifier: MIT
/* The types that values are shown as: scalars, and vectors of them. */
#pragma once

#include "shared/base/basics.h"

/* Stored: add to the end. */
enum scalar_type {
    SCALAR_UNKNOWN,
    SCALAR_I8,
    SCALAR_U8,
    SCALAR_I16,
    SCALAR_U16,
    SCALAR_I32,
    SCALAR_U32,
    SCALAR_I64,
    SCALAR_U64,
    SCALAR_HALF,
    SCALAR_BF16,
    SCALAR_FLOAT,
    SCALAR_DOUBLE,
    SCALAR_E4M3, /* the two 8-bit floats of the OCP; this one has no infinity */
    SCALAR_E5M2,
    SCALAR_TYPES,
};

struct element {
    enum scalar_type scalar;
    unsigned lanes;  /* the number of scalars that are shown */
    unsigned stride; /* in lanes: a vector of three takes the room of four */
};

#define ELEMENT_NAMES \
    "char, uchar, short, ushort, int, uint, long, ulong, e4m3, e5m2, half, bf16, float, double"

/* Reads names like "float", "uint4" and "unsigned int". Any other gives SCALAR_UNKNOWN. */
struct element element_named(const char *name, size_t length);

#define ELEMENT_NAME_BYTES 16

/* The reverse of element_named(); "" for an unknown type. Returns `name`. */
const char *element_name(struct element element, char name[static ELEMENT_NAME_BYTES]);

static inline bool scalar_is_real(enum scalar_type scalar)
{
    return scalar >= SCALAR_HALF && scalar < SCALAR_TYPES;
}

/* An allocator block's type is used where the kernel's parameter has none, or points to bytes. */
static inline struct element element_of_block(struct element block, struct element declared)
{
    return block.scalar != SCALAR_UNKNOWN && declared.scalar <= SCALAR_U8 ? block : declared;
}

/* The bits of a floating-point type's exponent: all are set in a NaN and in an infinity. */
uint64_t scalar_exponent(enum scalar_type scalar);

/* The least magnitude that is not finite: that of an infinity, or in e4m3 of the one NaN. */
static inline uint64_t scalar_nonfinite(enum scalar_type scalar)
{
    return scalar == SCALAR_E4M3 ? 0x7f : scalar_exponent(scalar);
}

/* Whether flyrec has a name for the type that OpenCL C lacks, and leaves to the user. */
static inline bool scalar_is_extension(enum scalar_type scalar)
{
    return scalar == SCALAR_BF16 || scalar >= SCALAR_E4M3;
}

/* "nan", "inf" or "-inf", for bits that are one of those. */
const char *nonfinite_name(enum scalar_type scalar, uint64_t bits);

size_t scalar_size(enum scalar_type scalar);

/* In bytes; 4 for an unknown type. */
size_t element_size(struct element element);
