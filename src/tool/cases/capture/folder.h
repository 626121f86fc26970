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
    char *problem;         /* unless it is sound */
    struct test_case test; /* always has a kernel and a launch, if only from the file's name */
};

struct case_folder {
    char *root; /* without links */
    struct folder_case *cases;
    size_t count;
    bool is_gputrace;
};

/*
 * `path` is the root, a dataset or one manifest; or the like in gpuTrace's layout. The cases come
 * by dataset, in the order of their launches. Close it whatever the result.
 */
bool folder_open(struct case_folder *folder, const char *path, struct error *error);
void folder_close(struct case_folder *folder);

/*
 * Leaves only the cases that the settings select, of `dataset` unless that is NULL; applies --type.
 */
void folder_select(struct case_folder *folder, const struct settings *settings,
                   const char *dataset);

/* On the heap, with a NUL behind it; NULL unless it is there, whole and unaltered. */
uint8_t *folder_load(const struct case_folder *folder, const struct content *content,
                     struct error *error);

/* For the readers of layouts. The path of a regular file, on the heap, if it is inside the root. */
char *folder_resolve(const struct case_folder *folder, const char *relative, struct error *error);
