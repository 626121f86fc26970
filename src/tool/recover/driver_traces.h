// SPDX-License-Identifier: MIT
/* The kernel drivers' traces that --kernel-trace adds to a trace file or a live view. */
#pragma once

#include "tool/recover/trace_file.h"

/* All zero has no traces, and the functions below then do nothing. */
struct driver_traces {
    struct kernel_folder folder;
    struct kernel_streams streams;
    struct changed_level *changes;
    size_t change_count;
};

/* Opens the traces that `names` lists, unless it is NULL. The struct must not move afterwards. */
bool driver_traces_open(struct driver_traces *drivers, const char *names, struct error *error);

/* Leaves out the events that are already in their rings. */
void driver_traces_skip(struct driver_traces *drivers);

/* Adds their events to those of the drain. Only one drain can have them. */
void driver_traces_join(struct driver_traces *drivers, struct drain *drain);

/* Whether a rule of --level matches one of the traces. */
bool driver_traces_match_rule(const struct driver_traces *drivers, const char *rule);

/* Sets levels until driver_traces_close() restores them. Says so if a level cannot be set. */
void driver_traces_set_levels(struct driver_traces *drivers, const char *rules);

void driver_traces_close(struct driver_traces *drivers);
