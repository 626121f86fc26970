// SPDX-License-Identifier: MIT
/*
 * Fields that a record names itself, for events with too many sets of fields to give each a format.
 * They are the bytes of one field with LETTER_PACKED. Each is a byte with its written type, its
 * name with a NUL, a 16-bit size, and its value. All of this is stored.
 */
#pragma once

#include "tracedat/foreign.h"

#include <flyrec/tracedat.h>

/*
 * The type is one of 64 bits, a string, an array or JSON. False if the value has over 65,535
 * bytes, or the name is not one that a format could have.
 */
bool packed_fields_add(struct text *packed, const struct flyrec_dat_field *field,
                       const struct flyrec_dat_value *value);

/* Goes through an event's own fields: those of its format, and then those that it names itself. */
struct field_walk {
    const struct event *event;
    size_t index;
    struct cursor packed;
    struct foreign_field unpacked;
};

static inline struct field_walk field_walk_start(const struct event *event)
{
    const struct foreign_field *field = event->format->foreign->packed_field;
    struct span bytes = field ? foreign_bytes(event, field).bytes : (struct span){0};

    return (struct field_walk){
        .event = event, .index = 0, .packed = {.at = bytes.data, .left = bytes.size}};
}

const struct foreign_field *field_walk_unpack(struct field_walk *walk);

/*
 * NULL after the last field. The result is valid until the next call, and its name as long as the
 * event.
 */
static inline const struct foreign_field *field_walk_next(struct field_walk *walk)
{
    const struct foreign_format *format = walk->event->format->foreign;

    if (walk->index < format->count)
        return &format->fields[walk->index++];
    return walk->packed.left ? field_walk_unpack(walk) : NULL;
}
