// SPDX-License-Identifier: MIT
/* The helpers that every reproducer begins with. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum number {
    UNTYPED,
    SIGNED,
    UNSIGNED,
    E4M3,
    E5M2,
    HALF,
    BF16,
    FLOAT,
    DOUBLE
};

static const char *program_path;
static size_t compared, failures;

/* From beside the source, beside the program, or the working folder. A NUL follows it. */
static inline char *read_file(const char *name, size_t *size)
{
    const char *neighbours[] = {__FILE__, program_path, ""};
    char path[8192];
    FILE *file = NULL;

    for (int i = 0; i < 3 && !file; i++) {
        const char *slash = strrchr(neighbours[i], '/');

        snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - neighbours[i]) : 0,
                 neighbours[i], name);
        file = fopen(path, "rb");
    }
    *size = file && fseek(file, 0, SEEK_END) == 0 ? (size_t)ftell(file) : 0;

    char *data = file ? calloc(1, *size + 1) : NULL;

    if (!data || fseek(file, 0, SEEK_SET) != 0 || fread(data, 1, *size, file) != *size) {
        perror(name);
        exit(2);
    }
    fclose(file);
    return data;
}

/* The array is the end of a .npy file. */
static inline char *read_array(const char *name, size_t bytes)
{
    size_t size;
    char *file = read_file(name, &size);

    if (size < 10 || size != 10 + (unsigned char)file[8] + 256u * (unsigned char)file[9] + bytes) {
        fprintf(stderr, "%s: not an array of %zu bytes\n", name, bytes);
        exit(2);
    }
    return memmove(file, file + size - bytes, bytes);
}

static inline double value_of(enum number type, size_t size, uint64_t bits)
{
    uint64_t sign = (uint64_t)1 << (8 * size - 1), exponent = bits >> 10 & 31,
             fraction = bits & 1023;
    uint32_t single_bits = (uint32_t)(type == BF16 ? bits << 16 : bits);
    double wide;
    float single;

    memcpy(&wide, &bits, sizeof wide);
    memcpy(&single, &single_bits, sizeof single);
    if (type == E4M3 && (bits & 127) == 127)
        return NAN;
    if (type == E4M3)
        return (bits & sign ? -0x1p-9 : 0x1p-9) *
               (double)(bits & 120 ? ((bits & 7) + 8) << ((bits >> 3 & 15) - 1) : bits & 7);
    if (type == E5M2)
        return value_of(HALF, 2, bits << 8);
    if (type == HALF && exponent == 31)
        return fraction ? NAN : bits & sign ? -INFINITY : INFINITY;
    if (type == HALF)
        return (bits & sign ? -0x1p-24 : 0x1p-24) *
               (double)(exponent ? (fraction + 1024) << (exponent - 1) : fraction);
    if (type == UNTYPED || type == SIGNED || type == UNSIGNED)
        return (double)(bits & ~sign) + (double)(bits & sign) * (type == SIGNED ? -1 : 1);
    return type == DOUBLE ? wide : single;
}

/* Fixed-point sums are often kept in a ulong whatever their sign, so there -1 is next to 0. */
static inline uint64_t integers_apart(enum number type, size_t size, uint64_t a, uint64_t b)
{
    uint64_t bias = type == SIGNED ? (uint64_t)1 << (8 * size - 1) : 0;
    uint64_t apart = (a ^ bias) > (b ^ bias) ? (a ^ bias) - (b ^ bias) : (b ^ bias) - (a ^ bias);

    return type == UNSIGNED && size == 8 && -apart < apart ? -apart : apart;
}

static inline int agree(enum number type, size_t size, uint64_t expected, uint64_t actual)
{
    double want = value_of(type, size, expected), have = value_of(type, size, actual);
    uint64_t sign = (uint64_t)1 << (8 * size - 1), a = expected & ~sign, b = actual & ~sign;
    uint64_t ulp = (expected ^ actual) & sign ? a + b : a > b ? a - b : b - a;

    if (expected == actual || (isnan(want) && isnan(have)))
        return 1;
    if (type == SIGNED || type == UNSIGNED)
        return integers_apart(type, size, expected, actual) <= ITOL(size);
    if (type == UNTYPED || !isfinite(want) || !isfinite(have) ||
        (RTOL == 0 && ATOL == 0 && ULP == 0))
        return 0;
    return ulp <= ULP ||
           (have > want ? have - want : want - have) <= ATOL + RTOL * (want < 0 ? -want : want);
}

static inline void compare(const char *actual, size_t bytes, const char *name, enum number type,
                           size_t size, size_t lanes)
{
    char *expected = read_array(name, bytes);
    size_t differing = 0;

    for (size_t at = 0; at < bytes; at += size) {
        uint64_t want = 0, have = 0;

        memcpy(&want, expected + at, size < bytes - at ? size : bytes - at);
        memcpy(&have, actual + at, size < bytes - at ? size : bytes - at);
        /* A vector of three has a fourth lane, which may hold anything. */
        if ((lanes != 3 || at / size % 4 != 3) && !agree(type, size, want, have) &&
            differing++ == 0)
            printf("%s, value %zu: expected %.17g, got %.17g\n", name, at / size,
                   value_of(type, size, want), value_of(type, size, have));
    }
    if (differing)
        printf("%s: values that differ: %zu\n", name, differing);
    failures += differing != 0;
    compared++;
    free(expected);
}

static inline int conclude(void)
{
    puts(failures   ? "FAIL"
         : compared ? "pass"
                    : "it ran to its end; there were no results to compare");
    return failures != 0;
}
