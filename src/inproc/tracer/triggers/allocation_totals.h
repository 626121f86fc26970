// SPDX-License-Identifier: MIT
/* Sums live allocations by call site on the scoreboard. Needs `session_scoreboard`. */
#pragma once

#include "shared/events/events.h"

void allocation_totals_add(const struct allocate_event *event);

/* Ignores memory that was not added. */
void allocation_totals_remove(int64_t memory);

/* Call it in a forked child. */
void allocation_totals_forget_parent(void);
