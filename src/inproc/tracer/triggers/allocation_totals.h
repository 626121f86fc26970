// SPDX-License-Identifier: MIT
/* Keeps the scoreboard's totals of live allocations. All of these need `session_scoreboard`. */
#pragma once

#include "shared/events/events.h"

void allocation_totals_add(const struct allocate_event *event);

/* It need not have been added. */
void allocation_totals_remove(int64_t memory);

/* In a forked child. */
void allocation_totals_forget_parent(void);
