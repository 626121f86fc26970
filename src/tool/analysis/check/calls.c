// SPDX-License-Identifier: MIT
#include "tool/analysis/check/calls.h"

struct mention call_mention(const struct operation *operation)
{
    const struct event *first = &operation->parts->event;
    const struct event *call = operation->entry ? operation->entry : operation->exit;

    return (struct mention){.function = call ? call->format->function : "?",
                            .time = first->time,
                            .queue = OBJECT_NONE,
                            .pid = first->owner.pid};
}
