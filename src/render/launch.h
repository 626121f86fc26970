// SPDX-License-Identifier: MIT
/* The pieces of a launch as text: its heading and its arguments. */
#pragma once

#include "model/catalog.h"

/* How values are to be shown: what the user asks for now, or else asked for when recording. */
struct display {
    const struct settings *asked;
    const struct catalog *catalog;
};

const struct settings *display_settings(const struct display *display, enum setting setting);

/* How many elements of a buffer to show. */
uint64_t display_limit(const struct display *display);

/* One argument of a launch, joined with its parameter. */
struct launch_argument {
    size_t index;
    struct parameter parameter;
    enum argument_kind kind;
    struct span data; /* behind the object, for the kinds that have one */
    struct object_argument object;
    char fallback_name[24];
    size_t next; /* offset of the argument after it */
};

/* Start with a zeroed `argument`. Returns false when there are no more. */
bool launch_next_argument(const struct display *display, const struct launch_event *launch,
                          struct launch_argument *argument);

/* "3@saxpy" and "<64><16>" */
void render_launch_name(struct text *out, const struct launch_event *launch);
void render_launch_geometry(struct text *out, const struct launch_event *launch);

/* "buffer #0+64"; a `part` has its offset shown even if that is 0. */
void render_memory(struct text *out, enum memory_kind kind, int64_t number, uint64_t offset,
                   bool part);

/* The data of a `values` event, or why there is none. */
void render_snapshot(struct text *out, const struct display *display, struct element element,
                     const struct values_event *values);

/* What stands between < and >. `values` may be NULL. */
void render_argument(struct text *out, const struct display *display,
                     const struct launch_argument *argument, const struct values_event *values);
