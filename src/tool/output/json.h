// SPDX-License-Identifier: MIT
/* Appends JSON to a text, with commas where they are needed. `key` is NULL inside an array. */
#pragma once

#include "util/text.h"

void json_key(struct text *out, const char *key);

/* `bracket` is '{' or '['. The caller adds the closing bracket. */
void json_open(struct text *out, const char *key, char bracket);

void json_unsigned(struct text *out, const char *key, uint64_t number);
void json_signed(struct text *out, const char *key, int64_t number);
void json_real(struct text *out, const char *key, double number);
void json_bool(struct text *out, const char *key, bool truth);

/* NULL gives null. */
void json_string(struct text *out, const char *key, const char *string);
void json_chars(struct text *out, const char *key, const char *chars, size_t length);

/* An array of strings. `strings` holds them one after the other, each with its NUL. */
void json_strings(struct text *out, const char *key, struct span strings);
