// SPDX-License-Identifier: MIT
/* A foreign event's text, without its time, task or name. It is not yet safe for a terminal. */
#pragma once

#include "tracedat/foreign.h"

void foreign_write_text(struct text *out, const struct event *event);

/* Whether the next event is the exit of that very entry into a function. */
bool graph_is_leaf(const struct event *entry, const struct event *next);

/* Writes one line for a function's entry and its exit. */
void graph_write_leaf(struct text *out, const struct event *entry, const struct event *exit);

/* The text that an event with just these fields would have; see tracedat/packed_fields.h. */
void packed_fields_write_text(struct text *out, struct span packed);
