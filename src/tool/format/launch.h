// SPDX-License-Identifier: MIT
/* The pieces of a launch as text: its heading and its arguments. */
#pragma once

#include "tool/reader/arguments.h"
#include "tool/reader/names.h"

/* "3@saxpy", with the short name. A launch that was captured into a graph has no number. */
void render_numbered(struct text *out, uint64_t number, const char *kernel);
void render_launch_name(struct text *out, const struct launch_event *launch);

/* The size of a work-group, then the number of work-groups: "<64><16>". */
void render_grid(struct text *out, const struct grid *grid);

/* What follows the name: the grid, and the stream unless it is the default one. */
void render_launch_heading(struct text *out, const struct launch_event *launch);

/* What follows an argument's value: "; at 8: buffer #1+64" for each pointer inside it. */
void render_inner_pointers(struct text *out, const struct launch_event *launch, size_t argument);

/* A `fault` event: the error, and the launches that may have caused it. */
void render_fault(struct text *out, const struct event *event);

/* "buffer #0+64". An offset of 0 is shown only if the memory is a `part` of the buffer. */
void render_memory(struct text *out, enum memory_kind kind, int64_t number, uint64_t offset,
                   bool part);

/* The data of a `values` event, or why there is none. */
void render_snapshot(struct text *out, const struct display *display, struct element element,
                     const struct values_event *values);

/* "const float *x", or "float (*rows)[3]". */
void render_declaration(struct text *out, const struct parameter *parameter);

/* An argument's value, which a listing shows between < and >. `values` may be NULL. */
void render_argument(struct text *out, const struct display *display,
                     const struct launch_argument *argument, const struct values_event *values);

/* For a command that has not ended: if it is a batch, how to see inside it, in parentheses. */
void render_hang_advice(struct text *out, const struct event *command);
