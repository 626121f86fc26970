// SPDX-License-Identifier: MIT
/* Pieces that the lines of several outputs share. */
#pragma once

#include "tool/output/printer.h"
#include "tracedat/event.h"

#define INDENT "    "

/* "NAME: ", unless the event is of the top instance. */
void render_instance(struct text *out, const struct event *event);

/* " (file.c:12)" */
void render_source(struct printer *printer, const struct point *point);

/* Lines after the first are indented, so that none can pass for a record of its own. */
void render_lines(struct text *out, const char *text, size_t length);
