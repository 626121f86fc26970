// SPDX-License-Identifier: MIT
/*
 * A process's ring of definitions. Where nobody drains it, it must neither grow for ever nor lose
 * what is in use. So from time to time the tracer states again all that is still needed, and the
 * pages from before that are reused. All of these need the process's lock.
 */
#pragma once

#include "shared/events/events.h"

/* The first of a process. What the event points to must last. */
void definitions_begin(const struct process_event *event, bool is_stored);

/* Of an attached region, unless it has been defined. A copy is kept, and stated again. */
void definitions_add_image(const struct program_event *event);

/* Returns whether it is time to state all again. */
bool definitions_write(struct event_type *type, const void *event);

/* `restate` calls definitions_write() for each of the tracer's that is still needed. */
void definitions_restate(void (*restate)(void));

/* In a forked child. */
void definitions_forget_parent(void);
