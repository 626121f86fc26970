// SPDX-License-Identifier: MIT
/* The flags and the preempt count that the Linux kernel stores with each event. */
#pragma once

#include "tracedat/event.h"
#include "util/text.h"

struct event_context {
    uint8_t flags;         /* FLYREC_DAT_IRQS_OFF and the rest */
    uint8_t preempt_count; /* the depth of preemption, and above 4 bits that of migration */
};

/* Zeros for an event that has none, such as one of a traced program. */
struct event_context context_of(const struct event *event);

static inline void context_store(struct common_fields *record, struct event_context context)
{
    record->flags = context.flags;
    record->preempt_count = context.preempt_count;
}

/* As the five letters of ftrace's latency column, such as "d.h1.". */
void context_write(struct text *out, struct event_context context);

/* Reads those letters. The last two may be missing. */
bool context_parse(const char *letters, struct event_context *context);
