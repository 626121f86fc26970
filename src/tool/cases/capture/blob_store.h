// SPDX-License-Identifier: MIT
/*
 * Writes a capture folder (tool/cases/capture/folder.h). Every file appears by rename, and a
 * manifest only after its blobs, so a kill leaves each case whole or absent.
 */
#pragma once
#include "tool/cases/capture/folder.h"
#include "tool/cases/capture/patches.h"
#include "util/string_map.h"

struct store {
    /* Set by the caller: */
    uint64_t budget;
    bool removes; /* cases may be removed again, so the folder is locked exclusively */
    bool (*make_room)(void *context); /* removes a case, if there is one to spare */
    void *context;

    char *root, *dataset; /* both are paths */
    int lock;
    int claim;        /* on the dataset's name, or -1 */
    uint64_t bytes;   /* added to the disk by this capture */
    int problem;      /* the errno of the first write that failed */
    bool begun;       /* the dataset's folder is this capture's */
    bool replaced;    /* an earlier one has become .old */
    bool has_garbage; /* blobs that no case needs */
    uint64_t opened_at, partials;

    /* For tool/cases/capture/blob_writer.c: */
    struct string_map counted;  /* blobs added here that may still be released, by SHA-256 */
    struct string_map verified; /* blobs of earlier captures that have been checked */
    struct patches patches;     /* unused if `removes` is set */
    void *compressor;
    struct text packed, spare;
};

bool store_open(struct store *store, const char *root, const char *dataset, struct error *error);
void store_close(struct store *store);

/*
 * The functions that write return false if the budget is spent or the store has a `problem`.
 * `*bytes` is what an earlier version of this manifest takes, or 0; it is updated.
 */
bool store_put_case(struct store *store, const char *name, const struct test_case *test,
                    uint64_t *bytes);
void store_remove_case(struct store *store, const char *name, uint64_t bytes);

/* Removes the dataset's INCOMPLETE_FILE. */
void store_mark_whole(struct store *store);

/* For tool/cases/capture/blob_writer.c. Sizes are rounded up to blocks of the disk. */
uint64_t store_disk_bytes(uint64_t bytes);
bool store_charge(struct store *store, uint64_t bytes);
char *store_partial_path(struct store *store);

/* Keeps errno as the store's problem if `succeeded` is false. Returns `succeeded`. */
bool store_check(struct store *store, bool succeeded);

/* Writes a partial file, and commits it as `path`; see output_commit(). */
bool store_put_file(struct store *store, const char *path, struct span data, unsigned commit_flags);
