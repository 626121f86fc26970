// SPDX-License-Identifier: MIT
#include "tool/output/json.h"

void json_key(struct text *out, const char *key)
{
    char last = '\n';

    if (out->length)
        last = out->data[out->length - 1];
    if (last != '{' && last != '[' && last != '\n')
        text_add(out, ", ");
    if (key) {
        text_add_json(out, key, strlen(key));
        text_add(out, ": ");
    }
}

void json_open(struct text *out, const char *key, char bracket)
{
    json_key(out, key);
    text_add_char(out, bracket);
}

void json_unsigned(struct text *out, const char *key, uint64_t number)
{
    json_key(out, key);
    text_add_unsigned(out, number);
}

void json_signed(struct text *out, const char *key, int64_t number)
{
    json_key(out, key);
    text_add_signed(out, number);
}

void json_real(struct text *out, const char *key, double number)
{
    json_key(out, key);
    text_printf(out, "%.6g", number);
}

void json_bool(struct text *out, const char *key, bool truth)
{
    json_key(out, key);
    text_add(out, truth ? "true" : "false");
}

void json_string(struct text *out, const char *key, const char *string)
{
    if (string) {
        json_chars(out, key, string, strlen(string));
        return;
    }
    json_key(out, key);
    text_add(out, "null");
}

void json_chars(struct text *out, const char *key, const char *chars, size_t length)
{
    json_key(out, key);
    text_add_json(out, length ? chars : "", length);
}

void json_strings(struct text *out, const char *key, struct span strings)
{
    const char *data = strings.data;

    json_open(out, key, '[');
    for (size_t at = 0, length; at < strings.size; at += length + 1) {
        length = strnlen(data + at, strings.size - at);
        json_chars(out, NULL, data + at, length);
    }
    text_add_char(out, ']');
}
