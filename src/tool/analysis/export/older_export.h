// SPDX-License-Identifier: MIT
/*
 * What an earlier export has left in a folder. Its rows must not be read with the new ones, so its
 * files move to FOLDER.old. Only other ranks of the same job stay, since each host may export its
 * own. A hidden file in the folder lists the ranks that are there.
 */
#pragma once

#include "tool/analysis/export/origins.h"
#include "tool/analysis/membership.h"
#include "util/file_uses.h"

#define PARTITION_PREFIX "rank="
#define PART_PREFIX "part-"

/* Ranks that have partitions in a folder, each with what tells its job from other jobs. */
struct rank_list {
    struct member *members;
    size_t count;
};

struct export_folder {
    /* Set by the caller: */
    const char *path;
    const char *extension;
    bool has_tables;

    struct rank_list job_ranks; /* of the new export */
    struct map ranks;           /* that the new export has partitions for */
    int lock;                   /* the descriptor of the locked hidden file, plus 1 */
};

/* Adds the trace's wanted ranks to the new export. A merged file counts as a job of its own. */
void export_folder_add_trace(struct export_folder *folder, const struct trace *trace,
                             const struct origins *origins);

/*
 * Moves the earlier export's files away, but never an input. Other exports to the folder then wait
 * until export_folder_free().
 */
bool older_export_set_aside(struct export_folder *folder, const struct file_uses *uses,
                            struct error *error);

void export_folder_free(struct export_folder *folder);
