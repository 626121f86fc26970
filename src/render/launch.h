// SPDX-License-Identifier: MIT
/* The pieces of a launch as text: its heading and its arguments. */
#pragma once

#include "model/arguments.h"

/* "3@saxpy" and "<64><16>" */
void render_launch_name(struct text *out, const struct launch_event *launch);
void render_grid(struct text *out, const struct grid *grid);

/* "buffer #0+64"; a `part` has its offset shown even if that is 0. */
void render_memory(struct text *out, enum memory_kind kind, int64_t number, uint64_t offset,
                   bool part);

/* The data of a `values` event, or why there is none. */
void render_snapshot(struct text *out, const struct display *display, struct element element,
                     const struct values_event *values);

/* What stands between < and >. `values` may be NULL. */
void render_argument(struct text *out, const struct display *display,
                     const struct launch_argument *argument, const struct values_event *values);
