// SPDX-License-Identifier: MIT
/* Keeps the scoreboard's totals of live allocations. All of these need `session_scoreboard`. */
#pragma once

#include "shared/events/events.h"

void holdings_add(const struct allocate_event *event);

/* It need not have been added. */
void holdings_remove(int64_t memory);

/* In a forked child. */
void holdings_forget_parent(void);
