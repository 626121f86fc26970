// SPDX-License-Identifier: MIT
#include "tool/recover/driver_traces.h"

#include "shared/events/levels.h"
#include "util/alloc.h"
#include "util/io.h"

#include <stdlib.h>

struct changed_level {
    size_t file; /* its index in the folder */
    int before, now;
};

bool driver_traces_open(struct driver_traces *drivers, const char *names, struct error *error)
{
    *drivers = (struct driver_traces){0};
    if (!names)
        return true;
    if (!kernel_folder_open(&drivers->folder, NULL, names, KERNEL_EVENTS, error))
        return false;
    drivers->streams = (struct kernel_streams){
        .load = &drivers->folder.load, .folder = &drivers->folder, .joins_a_program = true};
    return true;
}

void driver_traces_skip(struct driver_traces *drivers)
{
    if (drivers->streams.load)
        kernel_streams_skip(&drivers->streams);
}

void driver_traces_join(struct driver_traces *drivers, struct drain *drain)
{
    if (drivers->streams.load)
        drain_add_kernel(drain, &drivers->streams);
}

bool driver_traces_match_rule(const struct driver_traces *drivers, const char *rule)
{
    int level;

    map_for_each (slot, &drivers->folder.load.traces)
        if (levels_find(rule, ((const struct kernel_trace *)slot->value)->label.name, &level))
            return true;
    return false;
}

void driver_traces_set_levels(struct driver_traces *drivers, const char *rules)
{
    for (size_t i = 0; i < drivers->folder.count; i++) {
        const struct kernel_file *file = &drivers->folder.files[i];
        struct error error;
        int level;

        /* A frozen trace holds evidence, which setting its level would let the driver overwrite. */
        if (!kernel_file_is_labelled(file) || kernel_trace_is_frozen(file->trace) ||
            !levels_find(rules, file->trace->label.name, &level))
            continue;
        if (kernel_file_set_level(file, level, &error))
            *APPEND(drivers->changes, drivers->change_count) =
                (struct changed_level){i, file->trace->label.level, level};
        else
            say("%s", error.message);
    }
}

void driver_traces_close(struct driver_traces *drivers)
{
    struct error error;

    if (drivers->change_count)
        kernel_folder_sweep(&drivers->folder);
    for (size_t i = 0; i < drivers->change_count; i++) {
        const struct changed_level *change = &drivers->changes[i];
        const struct kernel_file *file = &drivers->folder.files[change->file];
        const struct kernel_trace_label *label = &file->trace->label;

        if (label->state == KERNEL_TRACE_RUNNING && label->level == change->now &&
            !kernel_file_set_level(file, change->before, &error))
            say("%s", error.message);
    }
    free(drivers->changes);
    kernel_streams_free(&drivers->streams);
    kernel_folder_close(&drivers->folder);
    *drivers = (struct driver_traces){0};
}
