// SPDX-License-Identifier: MIT
/* What the records of a listing have in common. */
#pragma once

#include "tool/analysis/report/listing.h"

#define INDENT "    "

static inline struct text *out_of(const struct listing *listing)
{
    return &listing->printer->text;
}

/* "NAME: ", unless the event is of the top instance. */
void add_instance(struct text *out, const struct event *event);

/* The instance, and the time if it is wanted. */
void begin_record(struct listing *listing, const struct event *event);

/* The thread, unless it is the listing's first; and the end of the line. */
void end_record(struct listing *listing, const struct event *event);

/* " (file.c:12)" */
void add_source(struct printer *printer, const struct point *point);

/* Lines after the first are indented, so that none can pass for a record of its own. */
void add_lines(struct text *out, const char *text, size_t length);

/* Turns what has been written since `start` into what add_lines() would have made of it. */
void make_lines(struct listing *listing, size_t start);
