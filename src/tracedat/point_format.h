// SPDX-License-Identifier: MIT
/* The format of a trace point, which follows from its description (shared/events/point.h). */
#pragma once

#include "tracedat/event.h"

/* Adds the format that a description defines. False if the description is damaged. */
bool formats_add_point(struct formats *formats, const char *description);

/* The result is one block on the heap. */
struct format *format_of_point(const struct point *point, uint16_t id);

/* An event of a trace point, whose fields are the point's values in their order. */
struct message {
    struct event event;
    const struct point *point;
    struct format *own_format; /* of an `unlisted` event */
};

/*
 * False if the event is not a trace point's. Otherwise call message_close() before the event
 * expires.
 */
bool message_open(struct message *message, const struct event *event);
void message_close(struct message *message);

static inline bool event_is_message(const struct event *event)
{
    return event->format->role == FORMAT_POINT || event_is(event, &unlisted_schema);
}

/* The field that holds a conversion's argument; NULL if none of that kind was stored. */
const struct field *point_field(const struct format *format, int argument, enum value_kind kind);

/* The `print fmt` that comes nearest to the point's message in libtraceevent. */
void point_write_print(const struct format *format, struct text *out, struct text *arguments);
