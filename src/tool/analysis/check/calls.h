// SPDX-License-Identifier: MIT
/* Reads the call of an operation: its row, its arguments and its times. */
#pragma once

#include "tool/analysis/check/flaws.h"
#include "tool/reader/lookup.h"
#include "tool/reader/operation.h"

/* The row of the operation's function; all zero if the call's entry is not in the trace. */
static inline const struct api_function *call_row(const struct operation *operation)
{
    static const struct api_function no_row;

    return operation->entry ? operation->entry->format->row : &no_row;
}

/* Whether the function has CALL_ASYNC. The exit will do to tell that. */
static inline bool call_is_async(const struct operation *operation)
{
    const struct event *call = operation->entry ? operation->entry : operation->exit;

    return call && format_has_flag(call->format, CALL_ASYNC);
}

/* A field of a call's entry or exit event. Empty if `event` is NULL or lacks the field. */
static ALWAYS_INLINE struct span call_bytes(const struct event *event, const char *field)
{
    return event ? named_bytes(event, field) : (struct span){0};
}

/* The number in such a field; OBJECT_NONE if it is missing. */
static ALWAYS_INLINE int64_t call_number(const struct event *event, const char *field)
{
    struct span bytes = call_bytes(event, field);

    return bytes.size ? load_signed(bytes.data, bytes.size) : OBJECT_NONE;
}

/* Describes the call for a finding, without the details of its command. */
struct mention call_mention(const struct operation *operation);

/* When the call returned; or if that is not known, when it began. */
static inline uint64_t call_end(const struct operation *operation)
{
    return operation->exit ? operation->exit->time : operation->parts->event.time;
}
