// SPDX-License-Identifier: MIT
/*
 * The process's ring of definitions: events, such as a kernel's signature, that others refer to.
 * Without a collector, it must neither grow for ever nor lose what is in use. So from time to time
 * the tracer rewrites all that is still needed, and older pages are reused. Hold the process lock.
 */
#pragma once

#include "shared/events/events.h"

/* Starts with the `process` event. The memory that it points to must stay valid. */
void definitions_begin(const struct process_event *event, bool is_stored);

/* Changes the `process` event for when it is next written. */
void definitions_describe_visit(struct span settings);

/* Defines the ELF image of an attached region, once. A copy is kept for definitions_restate(). */
void definitions_add_image(const struct program_event *event);

/* Returns whether it is time to call definitions_restate(). */
bool definitions_write(struct event_type *type, const void *event);

/* Rewrites the live definitions. `restate` must call definitions_write() for the tracer's own. */
void definitions_restate(void (*restate)(void));

/* Like definitions_restate(), but frees the older pages only if that is due anyway. */
void definitions_repeat(void (*restate)(void));

/* Call in a forked child. */
void definitions_forget_parent(void);
