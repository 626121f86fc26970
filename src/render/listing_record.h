// SPDX-License-Identifier: MIT
/* What the records of a listing have in common. */
#pragma once

#include "render/listing.h"

#define INDENT "    "

static inline struct text *out_of(const struct listing *listing)
{
    return &listing->printer->text;
}

/* The time, if it is wanted. */
void begin_record(struct listing *listing, const struct event *event);

/* The thread, unless it is the listing's first; and the end of the line. */
void end_record(struct listing *listing, const struct event *event);

/* Lines after the first are indented, so that none can pass for a record of its own. */
void add_lines(struct text *out, const char *text, size_t length);
