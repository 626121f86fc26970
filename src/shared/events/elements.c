// SPDX-License-Identifier: MIT
#include "shared/events/elements.h"

#include <stdio.h>

static const struct {
    const char *name;
    enum scalar_type scalar;
} scalar_names[] = {
    {"char", SCALAR_I8},
    {"signed char", SCALAR_I8},
    {"uchar", SCALAR_U8},
    {"unsigned char", SCALAR_U8},
    {"short", SCALAR_I16},
    {"short int", SCALAR_I16},
    {"signed short", SCALAR_I16},
    {"ushort", SCALAR_U16},
    {"unsigned short", SCALAR_U16},
    {"unsigned short int", SCALAR_U16},
    {"int", SCALAR_I32},
    {"signed", SCALAR_I32},
    {"signed int", SCALAR_I32},
    {"atomic_int", SCALAR_I32},
    {"uint", SCALAR_U32},
    {"unsigned", SCALAR_U32},
    {"unsigned int", SCALAR_U32},
    {"atomic_uint", SCALAR_U32},
    {"long", SCALAR_I64},
    {"long int", SCALAR_I64},
    {"signed long", SCALAR_I64},
    {"atomic_long", SCALAR_I64},
    {"ulong", SCALAR_U64},
    {"unsigned long", SCALAR_U64},
    {"unsigned long int", SCALAR_U64},
    {"atomic_ulong", SCALAR_U64},
    {"half", SCALAR_HALF},
    {"bf16", SCALAR_BF16},
    {"bfloat16", SCALAR_BF16},
    {"float", SCALAR_FLOAT},
    {"atomic_float", SCALAR_FLOAT},
    {"double", SCALAR_DOUBLE},
    {"atomic_double", SCALAR_DOUBLE},
    {"e4m3", SCALAR_E4M3},
    {"fp8_e4m3", SCALAR_E4M3},
    {"float8_e4m3fn", SCALAR_E4M3},
    {"e5m2", SCALAR_E5M2},
    {"fp8_e5m2", SCALAR_E5M2},
    {"float8_e5m2", SCALAR_E5M2},
};

static unsigned lanes_named(const char *suffix, size_t length)
{
    if (length == 0)
        return 1;
    if (length == 1 && *suffix && strchr("2348", *suffix))
        return (unsigned)(*suffix - '0');
    return length == 2 && memcmp(suffix, "16", 2) == 0 ? 16 : 0;
}

struct element element_named(const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(scalar_names); i++) {
        size_t stem = strlen(scalar_names[i].name);

        if (stem > length || memcmp(name, scalar_names[i].name, stem) != 0)
            continue;

        unsigned lanes = lanes_named(name + stem, length - stem);

        if (lanes)
            return (struct element){scalar_names[i].scalar, lanes, lanes == 3 ? 4 : lanes};
    }
    return (struct element){SCALAR_UNKNOWN, 1, 1};
}

const char *element_name(struct element element, char name[static ELEMENT_NAME_BYTES])
{
    name[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(scalar_names) && !name[0]; i++)
        if (scalar_names[i].scalar == element.scalar)
            snprintf(name, ELEMENT_NAME_BYTES, "%.8s%.0u", scalar_names[i].name,
                     element.lanes > 1 ? element.lanes % 100 : 0);
    return name;
}

uint64_t scalar_exponent(enum scalar_type scalar)
{
    return scalar == SCALAR_HALF    ? 0x7c00
           : scalar == SCALAR_BF16  ? 0x7f80
           : scalar == SCALAR_FLOAT ? 0x7f800000
           : scalar == SCALAR_E4M3  ? 0x78
           : scalar == SCALAR_E5M2  ? 0x7c
                                    : 0x7ff0000000000000;
}

const char *nonfinite_name(enum scalar_type scalar, uint64_t bits)
{
    uint64_t exponent = scalar_exponent(scalar);

    return bits == exponent ? "inf" : bits & ((exponent & -exponent) - 1) ? "nan" : "-inf";
}

size_t scalar_size(enum scalar_type scalar)
{
    static const uint8_t sizes[SCALAR_TYPES] = {
        [SCALAR_UNKNOWN] = 4, [SCALAR_I8] = 1,   [SCALAR_U8] = 1,   [SCALAR_I16] = 2,
        [SCALAR_U16] = 2,     [SCALAR_I32] = 4,  [SCALAR_U32] = 4,  [SCALAR_I64] = 8,
        [SCALAR_U64] = 8,     [SCALAR_HALF] = 2, [SCALAR_BF16] = 2, [SCALAR_FLOAT] = 4,
        [SCALAR_DOUBLE] = 8,  [SCALAR_E4M3] = 1, [SCALAR_E5M2] = 1,
    };

    return sizes[scalar];
}

size_t element_size(struct element element)
{
    return scalar_size(element.scalar) * element.stride;
}
