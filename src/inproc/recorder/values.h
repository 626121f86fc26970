// SPDX-License-Identifier: MIT
/* The arguments of one event of a trace point, on their way from the caller into a ring. */
#pragma once

#include "inproc/recorder/records.h"
#include "shared/events/point.h"

#include <stdarg.h>

/* An argument of variable size, such as a string. */
struct piece {
    const void *data;
    uint32_t size;
    uint8_t zeros; /* NUL bytes stored after it, for readers such as trace-cmd */
    bool whole;    /* not truncated, so the stored length includes the NUL bytes */
};

struct values {
    const struct point_layout *layout;
    union {
        uint64_t bits;
        double real;
        const void *pointer;
        long double long_real;
    } at[POINT_MAX_VALUES];
    struct piece pieces[MAX_ARGUMENTS];
};

void values_take(struct values *values, const struct point_layout *layout, va_list *arguments,
                 int errno_at_call);

/* Finds the extent of each span, and cuts them short where together they pass `budget` bytes. */
void values_measure(struct values *values, size_t budget);

/* What does not fit a page goes ahead in fragments, and only its beginning stays in the event. */
void values_write(struct values *values, struct destination to, uint16_t id, uint64_t time);

/* For a point without an id: writes an event with the format, and up to 3 KiB of the values. */
void values_write_unlisted(struct values *values, struct destination to, const struct point *point,
                           uint64_t time);
