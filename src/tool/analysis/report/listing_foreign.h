// SPDX-License-Identifier: MIT
/* Foreign events in a listing, in the columns of trace-cmd report -t. */
#pragma once

#include "tool/analysis/report/listing.h"

/* A function's entry in the kernel's graph is held back, to share a line with its exit. */
void list_foreign(struct listing *listing, const struct event *event);

/* Prints what is held back, if anything is. */
void list_held_entry(struct listing *listing);

void list_foreign_free(struct listing *listing);
