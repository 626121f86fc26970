// SPDX-License-Identifier: MIT
/*
 * Reads a capture folder, and trusts nothing in it.
 *
 *   ROOT/cases/DATASET/LAUNCH@KERNEL.json    a manifest for each case
 *   ROOT/blobs/SHA256.zst                    their contents
 */
#pragma once
#include "tool/cases/capture/manifest.h"
#include "util/paths.h"

#define CASES_FOLDER "cases"
#define BLOBS_FOLDER "blobs"
#define BLOB_SUFFIX ".zst"
#define MANIFEST_SUFFIX ".json"
#define DEFAULT_DATASET "default"
#define INCOMPLETE_FILE "INCOMPLETE" /* in a dataset that may lack launches */

struct folder_case {
    char *path;    /* from the root */
    char *dataset; /* as a part of a path */
    enum manifest_status status;
    char *problem;         /* NULL if the manifest is sound */
    struct test_case test; /* always has a kernel and a launch, if only from the file's name */
};

struct case_folder {
    char *root; /* with symbolic links resolved */
    struct folder_case *cases;
    size_t count;
    bool is_gputrace;
};

/*
 * `path` is the root, a dataset or one manifest, in flyrec's layout or gpuTrace's. Cases are sorted
 * by dataset, then by launch. Call folder_close() even if this fails.
 */
bool folder_open(struct case_folder *folder, const char *path, struct error *error);
void folder_close(struct case_folder *folder);

/* Keeps the cases that the settings and `dataset` (NULL for all) select, and applies --type. */
void folder_select(struct case_folder *folder, const struct settings *settings,
                   const char *dataset);

/* A blob's bytes and a NUL, on the heap; NULL if the blob is missing, truncated or altered. */
uint8_t *folder_load(const struct case_folder *folder, const struct content *content,
                     struct error *error);

/* The real path of `relative`, on the heap; NULL unless it is a regular file inside the root. */
char *folder_resolve(const struct case_folder *folder, const char *relative, struct error *error);
