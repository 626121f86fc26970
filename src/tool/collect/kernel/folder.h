// SPDX-License-Identifier: MIT
/* The traces in flyrec.ko's folder of debugfs, or in a copy of it. Reading consumes nothing. */
#pragma once

#include "tool/collect/kernel/load.h"

#include <sys/types.h>

#define KERNEL_FOLDER_VARIABLE "FLYREC_KERNEL_DIR" /* overrides the folder in debugfs */

struct kernel_file {
    char *folder; /* the trace's folder */
    ino_t inode;  /* of that folder; a later trace may have the same name */
    int fd;
    struct kernel_trace *trace; /* NULL until a page has named it */
};

struct kernel_folder {
    struct kernel_load load;
    struct kernel_file *files;
    size_t count;
    bool is_live;
    uint64_t damaged_pages; /* including pages from another load of the module */
    uint32_t newer_version;
    struct page *batch;
    char *path; /* NULL unless new traces are looked for there */
    const char *names;
    uint64_t folders_seen; /* the load's `folders_made` at the last look */
};

enum kernel_reach {
    KERNEL_LABELS,
    KERNEL_EVENTS,
};

/*
 * Reads what there is now. `path` is a trace's folder or the one above, or NULL for the running
 * kernel's. `names` is a list of patterns, each of which must match a trace; or NULL for all there
 * are. It is not copied. Unless it fails, close the folder.
 */
bool kernel_folder_open(struct kernel_folder *folder, const char *path, const char *names,
                        enum kernel_reach reach, struct error *error);

/* Reads the new pages into `load`, also of traces that have come since. That may move `files`. */
void kernel_folder_sweep(struct kernel_folder *folder);

bool kernel_file_set_level(const struct kernel_file *file, int level, struct error *error);

void kernel_folder_close(struct kernel_folder *folder);

static inline bool kernel_file_is_labelled(const struct kernel_file *file)
{
    return file->trace && file->trace->is_labelled;
}
