// SPDX-License-Identifier: MIT
#include "tool/recover/kernel_tap.h"

#include "shared/events/levels.h"
#include "util/alloc.h"
#include "util/io.h"

#include <stdlib.h>

struct changed_level {
    const struct kernel_file *file;
    int before, now;
};

bool kernel_tap_open(struct kernel_tap *tap, const char *names, struct error *error)
{
    *tap = (struct kernel_tap){0};
    if (!names)
        return true;
    if (!kernel_folder_open(&tap->folder, NULL, names, KERNEL_EVENTS, error))
        return false;
    tap->streams = (struct kernel_streams){&tap->folder.load, &tap->folder, true};
    return true;
}

void kernel_tap_join(struct kernel_tap *tap, struct writing *writing, bool from_now)
{
    if (!tap->streams.load)
        return;
    if (from_now)
        kernel_streams_skip(&tap->streams);
    drain_add_kernel(writing->recording.drain, &tap->streams);
}

bool kernel_tap_is_covered(const struct kernel_tap *tap, const char *rule)
{
    int level;

    map_for_each (slot, &tap->folder.load.traces)
        if (levels_find(rule, ((const struct kernel_trace *)slot->value)->label.name, &level))
            return true;
    return false;
}

void kernel_tap_set_levels(struct kernel_tap *tap, const char *rules)
{
    for (size_t i = 0; i < tap->folder.count; i++) {
        const struct kernel_file *file = &tap->folder.files[i];
        struct error error;
        int level;

        /* A frozen trace holds evidence, which a recording should not cost. */
        if (!kernel_file_is_labelled(file) || kernel_trace_is_frozen(file->trace) ||
            !levels_find(rules, file->trace->label.name, &level))
            continue;
        if (kernel_file_set_level(file, level, &error))
            *APPEND(tap->changes, tap->change_count) =
                (struct changed_level){file, file->trace->label.level, level};
        else
            say("%s", error.message);
    }
}

void kernel_tap_close(struct kernel_tap *tap)
{
    struct error error;

    if (tap->change_count)
        kernel_folder_sweep(&tap->folder);
    for (size_t i = 0; i < tap->change_count; i++) {
        const struct changed_level *change = &tap->changes[i];
        const struct kernel_trace_label *label = &change->file->trace->label;

        if (label->state == KERNEL_TRACE_RUNNING && label->level == change->now &&
            !kernel_file_set_level(change->file, change->before, &error))
            say("%s", error.message);
    }
    free(tap->changes);
    kernel_streams_free(&tap->streams);
    kernel_folder_close(&tap->folder);
    *tap = (struct kernel_tap){0};
}
