// SPDX-License-Identifier: MIT
#include "util/text.h"

#include "util/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void text_grow(struct text *text, size_t more)
{
    text->capacity = max_u64(2 * text->capacity, text->length + more + 64);
    text->data = xrealloc(text->data, text->capacity);
}

void text_add_unsigned(struct text *text, uint64_t number)
{
    char digits[20];
    size_t start = sizeof digits;

    do
        digits[--start] = (char)('0' + number % 10);
    while (number /= 10);
    text_add_bytes(text, digits + start, sizeof digits - start);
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

        text_add(text, i ? separator : "");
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

/* Copies the printable ASCII that `string` starts with, up to a byte from `special`. */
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
    text_printf(text, ".%06u", (unsigned)(ns % NS_PER_SECOND / 1000));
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
