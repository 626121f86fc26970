// SPDX-License-Identifier: MIT
#include "tool/format/shortest.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#define MOST_DIGITS 17
#define LEAST_PLAIN_EXPONENT (-4) /* as for %g */
/* Bounds the relative error of powl() and of the products that follow it. */
#define ERROR (4 * LDBL_EPSILON)

/* The powers of ten that bring any double to a whole number of up to MOST_DIGITS digits. */
#define LEAST_POWER (-DBL_MAX_10_EXP)
#define GREATEST_POWER (MOST_DIGITS + 324)

static long double powers[GREATEST_POWER - LEAST_POWER + 1];

/* powl() takes several times as long as all the rest. */
static void fill_powers(void)
{
    for (int exponent = LEAST_POWER; exponent <= GREATEST_POWER; exponent++)
        powers[exponent - LEAST_POWER] = powl(10, exponent);
}

static void add_zeros(struct text *out, int count)
{
    while (count-- > 0)
        text_add_char(out, '0');
}

/* `whole` has `digits` digits, of which the first stands for 10 to the `exponent`. */
static void add_like_printf(struct text *out, uint64_t whole, int digits, int exponent)
{
    bool is_plain = exponent >= LEAST_PLAIN_EXPONENT && exponent < digits;
    int before_point = is_plain ? exponent + 1 : 1;
    char figures[MOST_DIGITS];

    for (; whole % 10 == 0; whole /= 10)
        digits--;
    for (int i = digits; i-- > 0; whole /= 10)
        figures[i] = (char)('0' + whole % 10);
    if (before_point <= 0) {
        text_add(out, "0.");
        add_zeros(out, -before_point);
    }
    for (int i = 0; i < digits; i++) {
        if (i > 0 && i == before_point)
            text_add_char(out, '.');
        text_add_char(out, figures[i]);
    }
    add_zeros(out, before_point - digits);
    if (is_plain)
        return;
    text_add(out, exponent < 0 ? "e-" : "e+");
    add_zeros(out, abs(exponent) < 10);
    text_add_unsigned(out, (uint64_t)abs(exponent));
}

bool shortest_add(struct text *out, struct neighbourhood number, int digits)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    double size = fabs(number.value);
    int exponent = (int)floor(log10(size));
    uint64_t least = 1;

    pthread_once(&once, fill_powers);
    for (int i = 1; i < digits; i++)
        least *= 10;
    for (; digits <= MOST_DIGITS; digits++, least *= 10) {
        /* In units of the last digit. */
        long double unit = powers[digits - 1 - exponent - LEAST_POWER];
        long double scaled = size * unit, error = scaled * ERROR;

        /* log10() may be off by one next to a power of ten. */
        if (!(scaled >= least + error && scaled < least * 10 - error))
            return false;

        uint64_t whole = (uint64_t)(scaled + 0.5L);
        long double miss = fabsl(whole - scaled);
        long double reach = (whole < scaled ? number.below : number.above) * unit / 2;
        bool is_tie = miss > 0.5L - error;

        if (miss - error > fmax(number.below, number.above) * unit / 2)
            continue;
        if (is_tie || fabsl(miss - reach) <= error)
            return false;
        if (miss > reach)
            continue;

        bool carries = whole == least * 10;

        text_add(out, number.value < 0 ? "-" : "");
        add_like_printf(out, carries ? least : whole, digits, exponent + carries);
        return true;
    }
    return false;
}
