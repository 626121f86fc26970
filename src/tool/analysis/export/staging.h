// SPDX-License-Identifier: MIT
/* The output files of one export. None gets its final name until all are complete. */
#pragma once

#include "tool/analysis/export/older_export.h"
#include "util/output_file.h"
#include "util/string_map.h"
#include "util/text.h"

struct staging {
    /* Set by the caller: */
    struct file_uses *uses;
    bool gzip;

    struct output *files;
    size_t count;
    struct export_folder folder; /* has no path if the export is one file */
    char **made_folders;
    size_t made_count;
    struct string_map parts; /* the number of parts, by partition folder */
};

/* The next three functions return the path to write to, or NULL. */

/* The export's only file. With `must_seek`, the name is a regular file's even for a pipe. */
const char *staging_add_file(struct staging *staging, const char *name, unsigned flags,
                             bool must_seek, struct error *error);

/* FOLDER/TABLE.EXTENSION, with .gz if that applies. */
const char *staging_add_table(struct staging *staging, const char *table, struct error *error);

/* FOLDER/TABLE/rank=N/part-K.EXTENSION, with .gz if that applies. `table` may be NULL. */
const char *staging_add_part(struct staging *staging, const char *table, uint64_t rank,
                             struct error *error);

uint64_t staging_bytes(const struct staging *staging);

bool staging_commit(struct staging *staging, struct error *error);

/* Removes what has not been committed. */
void staging_free(struct staging *staging);
