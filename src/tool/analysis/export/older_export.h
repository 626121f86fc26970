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

struct export_folder {
    /* Set by the caller: */
    const char *path;
    const char *extension;
    bool has_tables;

    struct roster roster; /* of the new export; for the caller to add to */
    struct map ranks;     /* that the new export has partitions for */
    int lock;             /* the descriptor of the locked roster file, plus 1 */
};

/*
 * Moves the earlier export's files away, but never an input. Other exports to the folder then wait
 * until export_folder_free().
 */
bool older_export_set_aside(struct export_folder *folder, const struct file_uses *uses,
                            struct error *error);

void export_folder_free(struct export_folder *folder);
