// SPDX-License-Identifier: MIT
#include "tracedat/metadata.h"

#include "util/alloc.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const struct metadata_row metadata_rows[META_KEY_COUNT] = {
#define NUMBER(key, name, attributes) {name, attributes},
#define TEXT(key, name, attributes) {name, attributes},
#include "tracedat/metadata.def"
};

static void add_entry(struct metadata *metadata, unsigned key, const char *value)
{
    text_printf(&metadata->entries, "%s=%s%c", metadata_rows[key].name, value, '\0');
}

void metadata_add(struct metadata *metadata, enum text_key key, const char *format, ...)
{
    char *value;
    va_list arguments;

    va_start(arguments, format);
    value = xvasprintf(format, arguments);
    va_end(arguments);
    add_entry(metadata, key, value);
    free(value);
}

void metadata_add_number(struct metadata *metadata, enum number_key key, uint64_t value)
{
    text_printf(&metadata->entries, "%s=%" PRIu64 "%c", metadata_rows[key].name, value, '\0');
}

void metadata_copy(struct metadata *to, const struct metadata *from, unsigned attributes)
{
    if (!attributes)
        text_add_bytes(&to->entries, from->entries.data, from->entries.length);
    for (unsigned key = 0; key < META_KEY_COUNT; key++)
        if (metadata_rows[key].attributes & attributes)
            metadata_for_each (value, from, key)
                add_entry(to, key, value);
}

const char *metadata_next(const struct metadata *metadata, unsigned key, const char *after)
{
    const struct text *entries = &metadata->entries;
    const char *name = metadata_rows[key].name;
    size_t length = strlen(name);
    size_t at = after ? (size_t)(after - entries->data) + strlen(after) + 1 : 0;

    while (at < entries->length) {
        const char *entry = entries->data + at, *end = memchr(entry, 0, entries->length - at);

        if (!end)
            break;
        if (strncmp(entry, name, length) == 0 && entry[length] == '=')
            return entry + length + 1;
        at += (size_t)(end - entry) + 1;
    }
    return NULL;
}

uint64_t metadata_number(const struct metadata *metadata, enum number_key key)
{
    const char *value = metadata_next(metadata, key, NULL);

    return value ? strtoull(value, NULL, 10) : 0;
}
