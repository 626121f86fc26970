// SPDX-License-Identifier: MIT
/* The geometry and the arguments of a launch event. */
#pragma once

#include "tool/reader/catalog.h"

/* How values are to be shown: what the user asks for now, or else asked for when recording. */
struct display {
    const struct settings *asked;
    const struct catalog *catalog;
    const struct settings *recorded; /* in a merged trace, those of the file at hand; else NULL */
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

/* For an ARGUMENT_POINTER. */
static inline const char *stray_pointer_reason(const struct launch_event *launch)
{
    return api_of_command(launch->flags)->advice.foreign_pointer;
}

/* All that the program did not give is 0. */
struct grid {
    size_t dimensions;
    uint64_t global[3], local[3], offset[3];
    uint64_t cluster[3], shared_bytes, cooperative; /* CUDA's */
};

struct grid launch_grid(const struct launch_event *launch);

/* Why an inspection has no result, as words that can follow a buffer's name. */
const char *unread_reason(enum snapshot_result result);
