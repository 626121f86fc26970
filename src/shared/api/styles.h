// SPDX-License-Identifier: MIT
/*
 * How to print a field, by the type that its format gives it. This one table serves flyrec's own
 * views and the `print fmt` that other readers follow.
 */
#pragma once

#include "shared/api/names.h"
#include "shared/base/basics.h"

enum style_kind {
    STYLE_NUMBER,
    STYLE_HEX,
    STYLE_POINTER,
    STYLE_REAL, /* other readers show its bits */
    STYLE_OBJECT,
    STYLE_NAMED,
    STYLE_FLAGS,
    STYLE_STRING,
    STYLE_STRINGS, /* each with its NUL */
    STYLE_BYTES,
    STYLE_ANSWER,     /* bytes that may be a number or a string */
    STYLE_PROPERTIES, /* names and values in turn */
    STYLE_IMAGE_SHAPE,
};

struct style {
    const char *type;
    enum style_kind kind;
    uint8_t element_size; /* in a span */
    const struct named_value *names;
    const char *prefix; /* of the names that belong to this type */
};

/* Any type that is not in the table is a number; in a span, one of 32 bits. */
const struct style *style_of(const char *type);
