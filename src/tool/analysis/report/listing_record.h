// SPDX-License-Identifier: MIT
/* What the records of a listing have in common. */
#pragma once

#include "tool/analysis/report/listing.h"
#include "tool/format/line_parts.h"

static inline struct text *out_of(const struct listing *listing)
{
    return &listing->printer->text;
}

/* The instance, and the time if it is wanted. */
void begin_record(struct listing *listing, const struct event *event);

/* The thread, unless it is the listing's first; and the end of the line. */
void end_record(struct listing *listing, const struct event *event);

/* Turns what has been written since `start` into what render_lines() would have made of it. */
void make_lines(struct listing *listing, size_t start);
