// SPDX-License-Identifier: MIT
/* The geometry and the arguments of a launch event. */
#pragma once

#include "tool/reader/catalog.h"

/* How to show values: by this command's options, or else by those of the recording. */
struct display {
    const struct settings *asked;
    const struct catalog *catalog;
    const struct settings *recorded; /* in a merged trace, the current file's; else NULL */
};

const struct settings *display_settings(const struct display *display, enum setting setting);

/* How many elements of a buffer to show. */
uint64_t display_limit(const struct display *display);

/* One argument of a launch, joined with its parameter. */
struct launch_argument {
    size_t index;
    struct parameter parameter;
    enum argument_kind kind;
    struct span data; /* the bytes after `object`, for the kinds that have one */
    struct object_argument object;
    char fallback_name[24];
    size_t next; /* offset of the argument after it */
};

/* Start with a zeroed `argument`. Returns false when there are no more. */
bool launch_next_argument(const struct display *display, const struct launch_event *launch,
                          struct launch_argument *argument);

/* Why the memory that an ARGUMENT_POINTER points to is not shown. */
static inline const char *stray_pointer_reason(const struct launch_event *launch)
{
    return api_of_command(launch->flags)->advice.foreign_pointer;
}

/* Sizes that the program did not give are 0. */
struct grid {
    size_t dimensions;
    uint64_t global[3], local[3], offset[3];
    uint64_t cluster[3], shared_bytes, cooperative; /* CUDA's */
};

struct grid launch_grid(const struct launch_event *launch);

/* Finds the launch's attribute of that kind. */
bool launch_attribute(const struct launch_event *launch, enum launch_attribute_kind kind,
                      struct launch_attribute *found);

/* How many bytes the program left out at the end of that argument. */
uint64_t launch_missing_bytes(const struct launch_event *launch, size_t argument);

/* Why a buffer's contents were not read, as words that can follow the buffer's name. */
const char *unread_reason(enum snapshot_result result);
