// SPDX-License-Identifier: MIT
/*
 * How to print a field, by the type that its format gives it. The styles serve both flyrec's own
 * output and the `print fmt` that other readers follow. An API's own types are in its descriptor.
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
    STYLE_ANY_STATUS, /* named by whichever API has the value, for an event that all APIs write */
    STYLE_FLAGS,
    STYLE_STRING,
    STYLE_STRINGS, /* several, each ended by a NUL */
    STYLE_BYTES,
    STYLE_ANSWER,     /* bytes that may be a number or a string */
    STYLE_PROPERTIES, /* keys and values in turn; `names` gives the style of each key's value */
    STYLE_IMAGE_SHAPE,
};

/* What a call that creates an image says of it. */
struct image_shape {
    uint32_t type;
    const struct style *type_style;
    bool is_2d;
    uint64_t width, height, depth, array_size, row_pitch;
    uint64_t buffer; /* the handle of the buffer that the image is a view of, or 0 */
};

struct style {
    const char *type;
    enum style_kind kind;
    uint32_t element_size; /* in a span */
    const struct named_value *names;
    const char *prefix;                                  /* of the names that belong to this type */
    struct image_shape (*read_image)(struct span bytes); /* for STYLE_IMAGE_SHAPE */
    bool is_size;                                        /* so `flyrec redact` keeps it in a call */
};

/* Any type that is not in the table is a number; in a span, one of 32 bits. */
const struct style *style_of(const char *type);

/* The names of the style `constant`, in which traces and cases describe images and samplers. */
const struct named_value *constant_names(void);

/* "?" if the value has no name. */
const char *constant_name(uint32_t value);
