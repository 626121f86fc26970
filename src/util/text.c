// SPDX-License-Identifier: MIT
#include "util/text.h"

#include "util/alloc.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define EACH_BYTE 0x0101010101010101ull
#define EIGHT_DIGITS 100000000
#define NUMBER_ROOM 32

void text_grow(struct text *text, size_t more)
{
    text->capacity = max_u64(2 * text->capacity, text->length + more + 64);
    text->data = xrealloc(text->data, text->capacity);
}

/* Eight digits in one word, the first in its lowest byte, each from 0 to 9. */
static inline uint64_t spread_digits(uint32_t number)
{
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t high = (fours * 10486 >> 20) & 0x7f0000007f, twos = high | (fours - 100 * high) << 16;

    high = (twos * 103 >> 10) & 0x000f000f000f000f;
    return high | (twos - 10 * high) << 8;
}

/* These store a whole word at `at`, and return the end of the `count` bytes that stay. */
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

/* Room for any number. What is used of it is claimed by end_number(). */
static ALWAYS_INLINE char *begin_number(struct text *text)
{
    if (UNLIKELY(text->capacity - text->length <= NUMBER_ROOM))
        text_grow(text, NUMBER_ROOM);
    return text->data + text->length;
}

static ALWAYS_INLINE void end_number(struct text *text, const char *end)
{
    text->length = (size_t)(end - text->data);
}

void text_add_unsigned(struct text *text, uint64_t number)
{
    uint64_t high = number / EIGHT_DIGITS;
    char *at = begin_number(text);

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
    end_number(text, at);
}

void text_add_digits(struct text *text, uint32_t number, size_t count)
{
    char *at = begin_number(text);

    if (count > 8)
        *at++ = (char)('0' + number / EIGHT_DIGITS % 10);
    end_number(text, put_digits(at, number % EIGHT_DIGITS, min_u64(count, 8)));
}

void text_add_hex_digits(struct text *text, uint64_t number, size_t count)
{
    char *at = begin_number(text);

    if (count > 8)
        at = put_nibbles(at, (uint32_t)(number >> 32), count - 8);
    end_number(text, put_nibbles(at, (uint32_t)number, min_u64(count, 8)));
}

void text_add_hex_number(struct text *text, uint64_t number)
{
    text_add_hex_digits(text, number, 16 - (size_t)__builtin_clzll(number | 1) / 4);
}

/* Most that people write are a whole number over a power of ten, and need no printf. */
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

void text_printf(struct text *text, const char *format, ...)
{
    for (size_t needed = 64;;) {
        va_list arguments;

        if (text->capacity - text->length <= needed)
            text_grow(text, needed);
        va_start(arguments, format);
        needed = (size_t)vsnprintf(text->data + text->length, text->capacity - text->length, format,
                                   arguments);
        va_end(arguments);
        if (needed < text->capacity - text->length) {
            text->length += needed;
            return;
        }
    }
}

void text_add_hex(struct text *text, struct span bytes, const char *separator)
{
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = ((const uint8_t *)bytes.data)[i];

        if (i && *separator)
            text_add(text, separator);
        text_add_char(text, "0123456789abcdef"[byte >> 4]);
        text_add_char(text, "0123456789abcdef"[byte & 15]);
    }
}

/* Returns the length of the UTF-8 sequence at `bytes`, or 0 if it is not a valid one. */
static size_t decode_utf8(const uint8_t *bytes, size_t available, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = bytes[0] < 0x80 ? 1 : (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));

    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (length < 2 || length > 4 || length > available)
        return 0;
    *code &= 0x7fu >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    return *code < least[length] || *code > 0x10ffff || (*code >> 11) == 0x1b ? 0 : length;
}

/* C0 and C1 controls, line separators, and the marks that reorder text. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static inline bool is_plain_word(const char *string)
{
    uint64_t word = load_unsigned(string, sizeof word);

    return !(((word - EACH_BYTE * ' ') | (word + EACH_BYTE) | word) & EACH_BYTE * 0x80);
}

bool is_plain_text(const char *string, size_t length)
{
    bool is_plain = length < 8 || is_plain_word(string + length - 8);

    for (size_t at = 0; at + 8 < length; at += 8)
        is_plain &= is_plain_word(string + at);
    for (size_t at = 0; length < 8 && at < length; at++)
        is_plain &= string[at] >= ' ' && string[at] <= '~';
    return is_plain;
}

/* Copies the printable ASCII that `string` starts with; if `quoted`, up to what needs escaping. */
static size_t add_plain(struct text *text, const char *string, size_t length, bool quoted)
{
    size_t plain = 0;

    while (plain < length && string[plain] >= ' ' && string[plain] <= '~' &&
           !(quoted && (string[plain] == '"' || string[plain] == '\\')))
        plain++;
    text_add_bytes(text, string, plain);
    return plain;
}

void text_add_safe(struct text *text, const char *string, size_t length)
{
    for (size_t i = 0; (i += add_plain(text, string + i, length - i, false)) < length;) {
        uint32_t code;
        size_t size = decode_utf8((const uint8_t *)string + i, length - i, &code);

        if (size && !is_control(code)) {
            text_add_bytes(text, string + i, size);
            i += size;
        } else {
            text_printf(text, "\\x%02x", (uint8_t)string[i++]);
        }
    }
}

void text_add_name(struct text *text, const char *string)
{
    text_add_safe(text, string, strlen(string));
}

void text_add_json(struct text *text, const char *string, size_t length)
{
    text_add_char(text, '"');
    for (size_t i = 0; (i += add_plain(text, string + i, length - i, true)) < length;) {
        uint32_t code;
        size_t size = decode_utf8((const uint8_t *)string + i, length - i, &code);

        if (code == '"' || code == '\\' || code == '\n')
            text_printf(text, "\\%c", code == '\n' ? 'n' : (char)code);
        else if (!size || is_control(code))
            text_printf(text, "\\u%04x", size ? code : 0xfffd);
        else
            text_add_bytes(text, string + i, size);
        i += max_u64(size, 1);
    }
    text_add_char(text, '"');
}

void text_add_shell_word(struct text *text, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=/.,:@%";

    if (*word && word[strspn(word, plain)] == '\0') {
        text_add(text, word);
        return;
    }
    text_add_char(text, '\'');
    for (; *word; word++)
        if (*word == '\'')
            text_add(text, "'\\''");
        else
            text_add_char(text, *word);
    text_add_char(text, '\'');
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

const char *text_string(struct text *text)
{
    *text_extend(text, 0) = '\0';
    return text->data;
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}
