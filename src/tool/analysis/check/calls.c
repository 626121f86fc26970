// SPDX-License-Identifier: MIT
#include "tool/analysis/check/calls.h"

#include "tool/reader/lookup.h"

struct span call_bytes(const struct event *event, const char *field)
{
    return event ? named_bytes(event, field) : (struct span){0};
}

int64_t call_number(const struct event *event, const char *field)
{
    struct span bytes = call_bytes(event, field);

    return bytes.size ? load_signed(bytes.data, bytes.size) : OBJECT_NONE;
}

struct mention call_mention(const struct operation *operation)
{
    const struct event *first = &operation->parts->event;
    const struct event *call = operation->entry ? operation->entry : operation->exit;

    return (struct mention){.function = call ? call->format->function : "?",
                            .time = first->time,
                            .queue = OBJECT_NONE,
                            .pid = first->owner.pid};
}
