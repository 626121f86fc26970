// SPDX-License-Identifier: MIT
/*
 * A listing shows a device's trace points under their launch, which is listed only when it ends.
 * Their lines are held here until then. Past a memory budget they go to a temporary file.
 */
#pragma once

#include "tool/output/printer.h"
#include "tracedat/device_format.h"

#include <stdio.h>

/* All zero is empty. */
struct held_points {
    bool shows_times; /* set by the caller */
    struct map by_command;
    size_t bytes; /* in memory */
    FILE *spill;
    uint64_t spilled;
};

/* False if the command's lines have been released already, or if there is no room for more. */
bool held_points_has_room(struct held_points *held, uint64_t command);

void held_points_add(struct held_points *held, const struct device_origin *origin,
                     const struct text *line);

/*
 * Prints the command's lines: by device time if all have one, or else by work-item. If they show
 * their times they always go by those, and a line without one follows its work-item's line before.
 * Lines that went to the file stay in the order they came. `is_over` means that the launch has
 * ended; if it has not, held_points_has_room() refuses its later lines, so that they are printed at
 * once.
 */
void held_points_release(struct held_points *held, uint64_t command, struct printer *printer,
                         bool is_over);

void held_points_free(struct held_points *held);
