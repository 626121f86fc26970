// SPDX-License-Identifier: MIT
/* What a trace says about itself beside its events. metadata.def lists the keys. */
#pragma once

#include "util/text.h"

enum metadata_attribute {
    META_PUBLIC = 1 << 0, /* redact keeps it */
    META_COPIED = 1 << 1, /* merge keeps the values of all its inputs */
    META_SUMMED = 1 << 2, /* merge adds them up */
};

enum {
#define NUMBER(key, ...) META_ROW_##key,
#define TEXT(key, ...) META_ROW_##key,
#include "tracedat/metadata.def"
    META_KEY_COUNT
};

/* The keys have two types, so that the compiler refuses a number where text is stored. */
enum number_key {
#define NUMBER(key, ...) META_##key = META_ROW_##key,
#define TEXT(...)
#include "tracedat/metadata.def"
};

enum text_key {
#define NUMBER(...)
#define TEXT(key, ...) META_##key = META_ROW_##key,
#include "tracedat/metadata.def"
};

/* Indexed by a key of either type. */
extern const struct metadata_row {
    const char *name;
    unsigned attributes;
} metadata_rows[META_KEY_COUNT];

/* All zero is empty. */
struct metadata {
    struct text entries; /* as they are stored: "name=value", each with its NUL */
};

void metadata_add(struct metadata *metadata, enum text_key key, const char *format, ...)
    PRINTF_LIKE(3, 4);
void metadata_add_number(struct metadata *metadata, enum number_key key, uint64_t value);

/* Appends the entries of `from` that have one of these attributes; with 0, all its entries. */
void metadata_copy(struct metadata *to, const struct metadata *from, unsigned attributes);

/* For a key of either type: its next value as stored, or its first if `after` is NULL; or NULL. */
const char *metadata_next(const struct metadata *metadata, unsigned key, const char *after);

#define metadata_for_each(value, metadata, key) \
    for (const char *value = NULL; (value = metadata_next(metadata, key, value));)

static inline bool metadata_has(const struct metadata *metadata, unsigned key)
{
    return metadata_next(metadata, key, NULL);
}

/* NULL if the key is absent. */
static inline const char *metadata_text(const struct metadata *metadata, enum text_key key)
{
    return metadata_next(metadata, key, NULL);
}

/* 0 if the key is absent. */
uint64_t metadata_number(const struct metadata *metadata, enum number_key key);

static inline void metadata_free(struct metadata *metadata)
{
    text_free(&metadata->entries);
}
