// SPDX-License-Identifier: MIT
/* Looks up an event's fields by name, and makes map keys for its thread and its objects. */
#pragma once

#include "tracedat/event.h"

/* Like format_field(). For a literal name and one of flyrec's own formats, it makes no call. */
static ALWAYS_INLINE const struct field *named_field(const struct format *format, const char *name)
{
    size_t length = strlen(name);

    if (!__builtin_constant_p(length) || !(format->schema || format->row))
        return format_field(format, name);
    for (const struct field *field = format->fields; field < format->fields + format->field_count;
         field++)
        if (field->name_length == length && memcmp(field->name, name, length) == 0)
            return field;
    return NULL;
}

/* 0 if the event has no numeric field of that name. */
static ALWAYS_INLINE uint64_t named_number(const struct event *event, const char *name)
{
    const struct field *field = named_field(event->format, name);

    return field && field->span < 0 ? event_number(event, field) : 0;
}

/* Empty if the event has no such field. */
static ALWAYS_INLINE struct span named_bytes(const struct event *event, const char *name)
{
    const struct field *field = named_field(event->format, name);

    return field ? event_bytes(event, field) : (struct span){0};
}

/* Empty if the event has no such string. */
static inline const char *named_string(const struct event *event, const char *name)
{
    const struct field *field = named_field(event->format, name);

    return field && field->span >= 0 ? span_string(event_bytes(event, field)) : "";
}

static inline uint64_t thread_key(const struct event *event)
{
    return (uint64_t)event->owner.process << 32 | (uint32_t)event->owner.tid;
}

static inline uint32_t thread_key_process(uint64_t key)
{
    return (uint32_t)(key >> 32);
}

/* Each process numbers its own objects. */
static inline uint64_t object_key(const struct event *event, int64_t number)
{
    return (uint64_t)event->owner.process << 40 ^ (uint64_t)number;
}
