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
