// SPDX-License-Identifier: MIT
/* Pieces that the lines of several outputs share. */
#pragma once

#include "tool/output/printer.h"
#include "tracedat/event.h"

#define INDENT "    "

/* "NAME: " for an event of a named ftrace instance; nothing for the top instance. */
void render_instance(struct text *out, const struct event *event);

/* " (file.c:12)" */
void render_source(struct printer *printer, const struct point *point);

/* Escapes the text, and indents each line after the first so that it cannot pass for an event. */
void render_lines(struct text *out, const char *text, size_t length);
