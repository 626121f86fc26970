// SPDX-License-Identifier: MIT
/* Reads the events of an excerpt (see shared/arena/scoreboard.h). It trusts nothing in them. */
#pragma once

#include "shared/arena/scoreboard.h"
#include "tracedat/event.h"

/* Start `*offset` at 0. The event points into the excerpt. False at the end, or at damage. */
bool excerpt_next(const struct saved_events *excerpt, const struct formats *formats, size_t *offset,
                  struct event *event);
