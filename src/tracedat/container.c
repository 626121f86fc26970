// SPDX-License-Identifier: MIT
#include "tracedat/container.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void facts_add(struct text *facts, const char *key, const char *format, ...)
{
    char *value;
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&value, format, arguments) >= 0) {
        text_printf(facts, "%s=%s%c", key, value, '\0');
        free(value);
    }
    va_end(arguments);
}

const char *facts_find(const struct text *facts, const char *key, const char *after)
{
    size_t length = strlen(key);
    size_t at = after ? (size_t)(after - facts->data) + strlen(after) + 1 : 0;

    while (at < facts->length) {
        const char *fact = facts->data + at, *end = memchr(fact, 0, facts->length - at);

        if (!end)
            break;
        if (strncmp(fact, key, length) == 0 && fact[length] == '=')
            return fact + length + 1;
        at += (size_t)(end - fact) + 1;
    }
    return NULL;
}

uint64_t facts_number(const struct text *facts, const char *key)
{
    const char *value = facts_find(facts, key, NULL);

    return value ? strtoull(value, NULL, 10) : 0;
}
