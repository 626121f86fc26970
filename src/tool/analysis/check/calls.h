// SPDX-License-Identifier: MIT
/* Reads the call of an operation: its row, its arguments and its times. */
#pragma once

#include "tool/analysis/check/flaws.h"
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

/* A number in a call's entry or exit event. OBJECT_NONE if `event` is NULL or lacks the field. */
int64_t call_number(const struct event *event, const char *field);

/* The bytes of such a field; empty if it is missing. */
struct span call_bytes(const struct event *event, const char *field);

/* Describes the call for a finding, without the details of its command. */
struct mention call_mention(const struct operation *operation);

/* When the call returned; or if that is not known, when it began. */
static inline uint64_t call_end(const struct operation *operation)
{
    return operation->exit ? operation->exit->time : operation->parts->event.time;
}
