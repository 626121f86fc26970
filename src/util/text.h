// SPDX-License-Identifier: MIT
/* A growing buffer of text or bytes. A zeroed struct is empty. */
#pragma once

#include "util/plain.h"

struct text {
    char *data;
    size_t length, capacity;
};

/* Returns room for up to `size` more bytes. text_claim() takes the end of what was written. */
char *text_reserve(struct text *text, size_t size);

static inline void text_claim(struct text *text, const char *end)
{
    text->length = (size_t)(end - text->data);
}

static inline struct span text_span(const struct text *text)
{
    return (struct span){text->data, text->length};
}

/* Returns room for `size` more bytes, which then count as written. */
char *text_extend(struct text *text, size_t size);

void text_add(struct text *text, const char *string);
void text_add_bytes(struct text *text, const void *bytes, size_t size);
void text_add_char(struct text *text, char c);
void text_add_spaces(struct text *text, size_t count);

/* Adds the string with its NUL. */
void text_add_terminated(struct text *text, const char *string);

void text_add_unsigned(struct text *text, uint64_t number);
void text_add_signed(struct text *text, int64_t number);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2, 3);

/* Exactly `count` digits, at most 9, with zeros in front. */
void text_add_digits(struct text *text, uint32_t number, size_t count);

/*
 * Both write lower case without a prefix. text_add_hex_digits() writes exactly `count` digits, from
 * 1 to 16.
 */
void text_add_hex_number(struct text *text, uint64_t number);
void text_add_hex_digits(struct text *text, uint64_t number, size_t count);

/* Writes a short form that reads back as the same number, with a decimal point in any locale. */
void text_add_real(struct text *text, double number);

/* Two digits a byte, with `separator` between them. */
void text_add_hex(struct text *text, struct span bytes, const char *separator);

/* For what a program or a file supplied: control characters and broken UTF-8 become \xNN. */
void text_add_safe(struct text *text, const char *string, size_t length);
void text_add_name(struct text *text, const char *string);

/* A JSON string with its quotes. Broken UTF-8 becomes U+FFFD. */
void text_add_json(struct text *text, const char *string, size_t length);

/* One word for a POSIX shell, quoted if need be. */
void text_add_shell_word(struct text *text, const char *word);

/* The same for a person to read: the quoted word is then escaped as by text_add_name(). */
void text_add_shown_word(struct text *text, const char *word);

/* "41.2 us" and "1.5 MB" */
void text_add_duration(struct text *text, uint64_t ns);
void text_add_size(struct text *text, uint64_t bytes);

/* A time on the trace's clock, in seconds: "5.000123" */
void text_add_moment(struct text *text, uint64_t ns);

/* Like text_add_moment(), to the nanosecond: "5.000123456" */
void text_add_exact_moment(struct text *text, uint64_t ns);

/* The contents as a C string, valid until the next change. */
const char *text_string(struct text *text);

void text_free(struct text *text);
