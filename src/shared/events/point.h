// SPDX-License-Identifier: MIT
/*
 * A trace point of libflyrec: its description, and the layout of its events. Both are stored.
 *
 * After the common fields, an event has the numbers among its arguments in their order, unaligned;
 * then errno, if the format has %m; then a location for each span; then the spans. A whole string
 * counts its NUL, one that was cut short does not, and a NULL pointer is empty.
 */
#pragma once

#include "shared/events/conversion.h"

#define POINT_MAX_VALUES (MAX_ARGUMENTS + 1)
#define POINT_MAX_FORMAT 3000 /* a longer one is stored with each event */
#define POINT_MAX_FILE 255

/* The kinds up to POINT_BEGIN have the values that flyrec.h gives them. */
enum point_kind {
    POINT_LOG,
    POINT_DATA,
    POINT_EVENT,
    POINT_COUNTER,
    POINT_BEGIN,
    POINT_END,
    POINT_ASSERTION,
    POINT_DEVICE, /* plus one of FLYREC_KIND_...; a struct device_origin comes before its values */
    POINT_KINDS = POINT_DEVICE + 12,
};

#define POINT_DATA_FORMAT "size=%zu" /* the bytes follow as one more span */
#define POINT_END_FIELDS " begin_ns=%llu duration_ns=%llu"

struct point {
    enum point_kind kind;
    int level;
    uint32_t line; /* 0 if it is not known */
    const char *channel, *file, *format;
};

/* "ID KIND LEVEL LINE CHANNEL\nFILE\nFORMAT". Returns the size with the NUL, or 0 if too long. */
size_t point_describe(const struct point *point, uint16_t id, char *buffer, size_t size);

/* Parses the output of point_describe() in place. `point` then points into `text`. */
bool point_parse(char *text, struct point *point, uint16_t *id);

/* The end of a path: as much of it as a point keeps. */
const char *point_file(const char *path);

/* The length of the format's first word, which names an event, a counter or a span. */
size_t point_name_length(const char *format);

struct point_value {
    uint8_t kind;    /* enum value_kind */
    int8_t bound_by; /* the argument that gives a string's precision, or NO_ARGUMENT */
    uint16_t offset; /* in the fixed part; for a span, its index among the spans */
    int32_t bound;   /* a string's precision, or NO_NUMBER */
};

struct point_layout {
    uint8_t count;     /* of values */
    uint8_t arguments; /* the number of values that conversions can refer to */
    uint8_t span_count;
    uint16_t fixed_size;
    struct point_value values[POINT_MAX_VALUES];
};

void point_lay_out(enum point_kind kind, const char *format, struct point_layout *layout);

static inline size_t value_size(enum value_kind kind)
{
    return value_is_span(kind) ? 0 : kind == VALUE_INT || kind == VALUE_ERRNO ? 4 : 8;
}

/* Of a long double, the bytes that are not padding. */
#define LONG_DOUBLE_BYTES (__LDBL_MANT_DIG__ == 64 ? 10 : sizeof(long double))
