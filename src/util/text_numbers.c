// SPDX-License-Identifier: MIT
/* Numbers as text, without printf where that pays. */
#include "util/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define EACH_BYTE 0x0101010101010101ull
#define EIGHT_DIGITS 100000000
#define NUMBER_ROOM 32

/* Eight digits in one word, the first in its lowest byte, each from 0 to 9. */
static inline uint64_t spread_digits(uint32_t number)
{
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t high = (fours * 10486 >> 20) & 0x7f0000007f, twos = high | (fours - 100 * high) << 16;

    high = (twos * 103 >> 10) & 0x000f000f000f000f;
    return high | (twos - 10 * high) << 8;
}

/* The put_ functions store 8 bytes at `at`, and return the end of the `count` bytes that matter. */
static ALWAYS_INLINE char *put_word(char *at, uint64_t characters, size_t count)
{
    characters >>= 8 * (8 - count);
    memcpy(at, &characters, sizeof characters);
    return at + count;
}

static ALWAYS_INLINE char *put_digits(char *at, uint32_t number, size_t count)
{
    return put_word(at, spread_digits(number) | EACH_BYTE * '0', count);
}

static ALWAYS_INLINE char *put_first_digits(char *at, uint32_t number)
{
    uint64_t digits = spread_digits(number);

    return put_word(at, digits | EACH_BYTE * '0',
                    8 - (size_t)__builtin_ctzll(digits | 1ull << 56) / 8);
}

static ALWAYS_INLINE char *put_nibbles(char *at, uint32_t number, size_t count)
{
    uint64_t nibbles = (number | (uint64_t)number << 16) & 0x0000ffff0000ffff;

    nibbles = (nibbles | nibbles << 8) & 0x00ff00ff00ff00ff;
    nibbles = __builtin_bswap64((nibbles | nibbles << 4) & EACH_BYTE * 15);

    uint64_t letters = (nibbles + EACH_BYTE * 6) >> 4 & EACH_BYTE;

    return put_word(at, nibbles + EACH_BYTE * '0' + letters * ('a' - '9' - 1), count);
}

void text_add_unsigned(struct text *text, uint64_t number)
{
    uint64_t high = number / EIGHT_DIGITS;
    char *at = text_reserve(text, NUMBER_ROOM);

    if (number < 10) {
        *at++ = (char)('0' + number);
    } else if (!high) {
        at = put_first_digits(at, (uint32_t)number);
    } else {
        if (high >= EIGHT_DIGITS)
            at = put_digits(put_first_digits(at, (uint32_t)(high / EIGHT_DIGITS)),
                            (uint32_t)(high % EIGHT_DIGITS), 8);
        else
            at = put_first_digits(at, (uint32_t)high);
        at = put_digits(at, (uint32_t)(number % EIGHT_DIGITS), 8);
    }
    text_claim(text, at);
}

void text_add_digits(struct text *text, uint32_t number, size_t count)
{
    char *at = text_reserve(text, NUMBER_ROOM);

    if (count > 8)
        *at++ = (char)('0' + number / EIGHT_DIGITS % 10);
    text_claim(text, put_digits(at, number % EIGHT_DIGITS, min_u64(count, 8)));
}

void text_add_hex_digits(struct text *text, uint64_t number, size_t count)
{
    char *at = text_reserve(text, NUMBER_ROOM);

    if (count > 8)
        at = put_nibbles(at, (uint32_t)(number >> 32), count - 8);
    text_claim(text, put_nibbles(at, (uint32_t)number, min_u64(count, 8)));
}

void text_add_hex_number(struct text *text, uint64_t number)
{
    text_add_hex_digits(text, number, 16 - (size_t)__builtin_clzll(number | 1) / 4);
}

/* Most numbers that people type are an integer over a power of ten, and need no printf. */
static bool add_short_real(struct text *text, double number)
{
    double size = fabs(number);
    uint64_t scale = 1;

    for (size_t places = 0; places <= 9 && size * (double)scale < 1e15; places++, scale *= 10) {
        uint64_t whole = (uint64_t)(size * (double)scale + 0.5);

        if ((double)whole / (double)scale != size)
            continue;
        text_add(text, signbit(number) ? "-" : "");
        text_add_unsigned(text, whole / scale);
        text_add_char(text, '.');
        text_add_digits(text, (uint32_t)(whole % scale), max_u64(places, 1));
        return true;
    }
    return false;
}

void text_add_real(struct text *text, double number)
{
    char digits[40];

    if (add_short_real(text, number))
        return;
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, number);
        if (strtod(digits, NULL) == number)
            break;
    }

    char *comma = strchr(digits, ',');

    if (comma)
        *comma = '.';
    text_add(text, digits);
    text_add(text, digits[strspn(digits, "-0123456789")] ? "" : ".0");
}

void text_add_signed(struct text *text, int64_t number)
{
    if (number < 0)
        text_add_char(text, '-');
    text_add_unsigned(text, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

static void add_scaled(struct text *text, uint64_t number, const char *const *units, size_t count)
{
    uint64_t tenth = 100;
    size_t unit = 0;

    for (; unit + 1 < count && number >= tenth * 10000 - tenth / 2; unit++)
        tenth *= 1000;

    uint64_t tenths = number / tenth + (number % tenth >= tenth / 2);

    text_add_unsigned(text, tenths / 10);
    text_add_char(text, '.');
    text_add_unsigned(text, tenths % 10);
    text_add(text, units[unit]);
}

void text_add_duration(struct text *text, uint64_t ns)
{
    static const char *const units[] = {" us", " ms", " s"};

    add_scaled(text, ns, units, COUNT_OF(units));
}

void text_add_size(struct text *text, uint64_t bytes)
{
    static const char *const units[] = {" kB", " MB", " GB", " TB"};

    if (bytes < 1000)
        text_printf(text, "%u B", (unsigned)bytes);
    else
        add_scaled(text, bytes, units, COUNT_OF(units));
}

void text_add_moment(struct text *text, uint64_t ns)
{
    text_add_unsigned(text, ns / NS_PER_SECOND);
    text_add_char(text, '.');
    text_add_digits(text, (uint32_t)(ns % NS_PER_SECOND / 1000), 6);
}

void text_add_exact_moment(struct text *text, uint64_t ns)
{
    text_add_unsigned(text, ns / NS_PER_SECOND);
    text_add_char(text, '.');
    text_add_digits(text, (uint32_t)(ns % NS_PER_SECOND), 9);
}
