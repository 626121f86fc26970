// SPDX-License-Identifier: MIT
/* The text of a foreign event, without its time, task or name. It is not yet safe for a terminal.
 */
#pragma once

#include "tracedat/foreign.h"

void foreign_write_text(struct text *out, const struct event *event);

/* Whether it is the entry of a function in the kernel's graph; and the exit of that very call. */
bool graph_is_entry(const struct event *event);
bool graph_is_leaf(const struct event *entry, const struct event *next);

/* One line for both. */
void graph_write_leaf(struct text *out, const struct event *entry, const struct event *exit);
