// SPDX-License-Identifier: MIT
/*
 * What an earlier export has left in a folder. Its rows must not be read with the new ones, so its
 * files move to FOLDER.old. Only other ranks of the same job stay, since each host may export its
 * own. A hidden file in the folder has their roster.
 */
#pragma once

#include "tool/analysis/export/roster.h"
#include "util/file_uses.h"

#define PARTITION_PREFIX "rank="
#define PART_PREFIX "part-"

/* Set the first three, and zero the rest. */
struct export_folder {
    const char *path;
    const char *extension;
    bool has_tables;
    struct roster roster; /* of the new export; for the caller to add to */
    struct map ranks;     /* that the new export has partitions for */
    int lock;             /* its descriptor plus 1 */
};

/* Other exports to the folder then wait until it is freed. No input is moved or removed. */
bool older_export_set_aside(struct export_folder *folder, const struct file_uses *uses,
                            struct error *error);

void export_folder_free(struct export_folder *folder);
