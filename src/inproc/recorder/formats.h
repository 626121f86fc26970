// SPDX-License-Identifier: MIT
/*
 * Gives event types their ids: by content, the same in every process of a run, with no lock between
 * processes. All of this needs the process lock.
 */
#pragma once

#include "shared/events/event_type.h"
#include "shared/events/point.h"

/* Sets the type's id, unless it has one. False if the arena has no room for it. */
bool formats_register_type(struct event_type *type);

/* Returns the point's id, or 0 if the arena has no room for it. */
uint16_t formats_register_point(const struct point *point);

/* Call in a forked child. */
void formats_forget(void);

/* Whether formats use under 1/divisor of the ids and of their share of the pool. Needs no lock. */
bool formats_are_below(unsigned divisor);
