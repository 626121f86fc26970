// SPDX-License-Identifier: MIT
/* Reads the events that a program saved on the scoreboard. It trusts nothing in them. */
#pragma once

#include "shared/arena/scoreboard.h"
#include "tracedat/event.h"

/* Start `*offset` at 0. The event points into `saved`. False at the end, or at damage. */
bool saved_events_next(const struct saved_events *saved, const struct formats *formats,
                       size_t *offset, struct event *event);
