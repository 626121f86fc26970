// SPDX-License-Identifier: MIT
/*
 * The lines of trace points whose launch has yet to be listed. Past a budget they wait in a
 * temporary file, so a launch may have any number.
 */
#pragma once
#include "tool/output/printer.h"
#include "tracedat/device_format.h"

#include <stdio.h>

/* All zero is empty. */
struct backlogs {
    struct map by_command;
    size_t bytes; /* in memory */
    FILE *spill;
    uint64_t spilled;
};

/* False if that command's lines are no longer held, or cannot be. */
bool backlogs_can_hold(struct backlogs *backlogs, uint64_t command);

void backlogs_hold(struct backlogs *backlogs, const struct device_origin *origin,
                   const struct text *line);

/*
 * Prints that command's lines, unless `printer` is NULL: by time if all have one, or else by
 * work-item; very many stay as they came. Unless it `is_over`, none is held for it any more.
 */
void backlogs_release(struct backlogs *backlogs, uint64_t command, struct printer *printer,
                      bool is_over);

void backlogs_free(struct backlogs *backlogs);
