// SPDX-License-Identifier: MIT
/*
 * The description of an event type, from which its ftrace format is written.
 *
 * A payload holds the common fields, the fields of fixed size, a 32-bit location for each span (a
 * field of variable size), and the spans' bytes.
 */
#pragma once

#include "shared/base/basics.h"

#define EVENT_MAX_SPANS 32

#define FORMAT_COMMON_FIELDS                                                       \
    "format:\n"                                                                    \
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"         \
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"         \
    "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n" \
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"

/*
 * What a field holds. `flyrec redact` removes the first two kinds and keeps the others. `flyrec
 * merge` shifts ids and times, so that those of different files stay apart.
 */
enum __attribute__((packed)) field_attribute {
    FIELD_SECRET,  /* it may reveal the program's data, code, paths or addresses */
    FIELD_MESSAGE, /* a span of secret text, which is replaced with a note that says so */
    FIELD_PUBLIC,
    FIELD_PROCESS_ID,
    FIELD_COMMAND_ID,
    FIELD_DEFINITION_ID, /* of a signature or a call site */
    FIELD_OBJECT_ID,     /* a command id if the event's `kind` is KIND_EVENT */
    FIELD_TIME,          /* on the trace's clock, or an offset that is added to get such a time */
    /* The field by which event_api() recognises the event's API: */
    FIELD_API_FLAGS,
    FIELD_API_STATUS,
    FIELD_API_PLATFORM,
    FIELD_API_SYMBOL,
};

struct event_field {
    const char *type; /* of one element; says how to print it (shared/api/styles.h) */
    const char *name;
    uint16_t offset; /* in the fixed part; for a span, its index among the spans */
    uint16_t size;   /* 0 for a span */
    bool is_signed;
    enum field_attribute attribute;
};

struct event_type {
    const char *system;
    const char *name;
    const struct event_field *fields;
    uint16_t field_count;
    uint16_t fixed_size;
    uint16_t span_count;
    uint16_t spans_offset; /* where the type's C struct, if it has one, keeps its spans */
    uint16_t id;           /* 0 until the recorder has registered it */
};

/*
 * Writes the system's name, a NUL, the ftrace format up to its `print fmt`, and a NUL. Returns the
 * length, or 0 if that exceeds `size`.
 */
size_t event_type_describe(const struct event_type *type, uint16_t id, char *buffer, size_t size);

static inline struct span event_fixed_part(const struct event_type *type, const void *event)
{
    return (struct span){event, type->fixed_size};
}

static inline const struct span *event_spans(const struct event_type *type, const void *event)
{
    return (const void *)((const char *)event + type->spans_offset);
}
