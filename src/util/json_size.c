// SPDX-License-Identifier: MIT
#include "util/json_size.h"

/* Returns its last character, or `end`. json-c takes single quotes too. */
static const char *skip_string(const char *at, const char *end)
{
    char quote = *at++;

    while (at < end && *at != quote)
        at += *at == '\\' && at + 1 < end ? 2 : 1;
    return at;
}

/* Likewise. */
static const char *skip_comment(const char *at, const char *end)
{
    const char *closing = at[1] == '*' ? "*/" : "\n";
    const char *found = memmem(at + 2, (size_t)(end - at - 2), closing, strlen(closing));

    return found ? found + strlen(closing) - 1 : end;
}

bool json_has_too_many_values(struct span text)
{
    const char *at = text.data, *end = at + text.size;
    size_t commas = 0, depth = 0;

    for (; at < end && commas < JSON_MAX_VALUES; at += at < end) {
        if (*at == '"' || *at == '\'')
            at = skip_string(at, end);
        else if (*at == '/' && at + 1 < end)
            at = skip_comment(at, end);
        else if (*at == ',')
            commas++;
        else if (*at == '{' || *at == '[')
            depth++;
        else if ((*at == '}' || *at == ']') && depth-- <= 1)
            break;
    }
    return commas == JSON_MAX_VALUES;
}
