// SPDX-License-Identifier: MIT
#include "tool/analysis/export/clean.h"

void text_add_clean(struct text *out, const char *string, size_t length)
{
    size_t start = 0;

    if (is_plain_text(string, length)) {
        text_add_bytes(out, string, length);
        return;
    }
    for (size_t at = 0; at < length; at++) {
        if (string[at] != '\n' && string[at] != '\t')
            continue;
        text_add_safe(out, string + start, at - start);
        text_add_char(out, string[at]);
        start = at + 1;
    }
    text_add_safe(out, string + start, length - start);
}

const char *clean_string(struct text *room, const char *string)
{
    size_t length = strlen(string);

    if (is_plain_text(string, length))
        return string;
    room->length = 0;
    text_add_clean(room, string, length);
    return text_string(room);
}

char *clean_copy(const char *string)
{
    struct text copy = {0};

    text_add_clean(&copy, string, strlen(string));
    text_string(&copy);
    return copy.data;
}
