// SPDX-License-Identifier: MIT
#include "util/text.h"

#include "util/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((cold, noinline)) static void grow(struct text *text, size_t more)
{
    text->capacity = max_u64(2 * text->capacity, text->length + more + 64);
    text->data = xrealloc(text->data, text->capacity);
}

/*
 * These are not in the header, since the static analyser would then follow both ways through
 * text_reserve() at every call, and use up its budget before it has seen the caller.
 */
INLINE_ACROSS_FILES char *text_reserve(struct text *text, size_t size)
{
    if (UNLIKELY(text->capacity - text->length <= size))
        grow(text, size);
    return text->data + text->length;
}

INLINE_ACROSS_FILES char *text_extend(struct text *text, size_t size)
{
    char *room = text_reserve(text, size);

    text->length += size;
    return room;
}

INLINE_ACROSS_FILES void text_add_bytes(struct text *text, const void *bytes, size_t size)
{
    if (size)
        memcpy(text_extend(text, size), bytes, size);
}

INLINE_ACROSS_FILES void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

INLINE_ACROSS_FILES void text_add_char(struct text *text, char c)
{
    *text_extend(text, 1) = c;
}

void text_add_spaces(struct text *text, size_t count)
{
    memset(text_extend(text, count), ' ', count);
}

void text_add_terminated(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string) + 1);
}

void text_printf(struct text *text, const char *format, ...)
{
    for (size_t needed = 64;;) {
        va_list arguments;

        if (text->capacity - text->length <= needed)
            grow(text, needed);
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
