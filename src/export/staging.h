// SPDX-License-Identifier: MIT
/*
 * The files of one export. Each is written under a hidden name beside its own, and none takes its
 * place until all are whole.
 */
#pragma once

#include "util/map.h"

struct staged_file {
    char *path;
    char *draft; /* the same string if the path is a device's or a pipe's */
};

/* Set `gzip`, and zero the rest. */
struct staging {
    bool gzip;
    struct staged_file *files;
    size_t count;
    char **made_folders;
    size_t made_count;
    struct map inputs, partitions;
    bool keeps_old;
};

/* No file of the export will replace this one. False if it has been named before. */
bool staging_protect(struct staging *staging, const char *input);

/* These return the name to write to, of a file that is there and empty; or NULL. */

/* The export's only file. An older one becomes PATH.old. */
const char *staging_add_file(struct staging *staging, const char *path, struct error *error);

/* FOLDER/NAME.EXTENSION, with .gz if that applies. */
const char *staging_add_member(struct staging *staging, const char *folder, const char *name,
                               const char *extension, struct error *error);

/* FOLDER/rank=N/part-K.EXTENSION. The rank's older parts go, and other ranks stay as they are. */
const char *staging_add_part(struct staging *staging, const char *folder, uint64_t rank,
                             const char *extension, struct error *error);

uint64_t staging_bytes(const struct staging *staging);

bool staging_commit(struct staging *staging, struct error *error);

/* Removes what has not been committed. */
void staging_free(struct staging *staging);
