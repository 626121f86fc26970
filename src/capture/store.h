// SPDX-License-Identifier: MIT
/*
 * Writes a capture folder (capture/folder.h). Every file appears by rename, and a manifest only
 * after its blobs, so a kill leaves each case whole or absent.
 */
#pragma once
#include "capture/folder.h"
#include "capture/patches.h"
#include "capture/stream.h"

struct store {
    /* Set these, and zero the rest. */
    uint64_t budget;
    bool removes; /* cases go again, with the blobs that only they need; no other capture may share
                     it */
    bool (*make_room)(void *context); /* optional: removes a case, if there is one to spare */
    void *context;

    char *root, *dataset; /* the second is a path too */
    int lock;
    uint64_t bytes;   /* that it has added to the disk */
    bool full;        /* something did not fit the budget; the caller may clear it */
    int problem;      /* the errno of the first write that failed */
    bool begun;       /* the dataset's folder is this capture's */
    bool replaced;    /* an earlier one has become .old */
    bool has_garbage; /* blobs that no case needs */
    uint64_t partials;
    struct map counted;     /* the blobs that it may remove */
    struct patches patches; /* only where none is removed */
    void *compressor;
    struct text packed, spare;
};

/* All zero is empty. */
struct blob_writer {
    uint64_t argument; /* may be set: a key for what the blob is the contents of, or 0 */
    bool is_input;

    bool failed;
    uint64_t bytes;
    struct text held; /* while it is small: it may turn out to be there already */
    struct blob_stream *stream;
    char *partial;
    uint64_t charged; /* of the budget, for the stream */
};

bool store_open(struct store *store, const char *root, const char *dataset, struct error *error);
void store_close(struct store *store);

void blob_add(struct store *store, struct blob_writer *writer, struct span data);

/* Ends the writer, and takes a reference to the blob. False if the store is full or has a problem.
 */
bool blob_end(struct store *store, struct blob_writer *writer, struct content *content);
void blob_abandon(struct store *store, struct blob_writer *writer);

/* Takes a reference if the blob is there. */
bool blob_retain(struct store *store, const struct content *content);
void blob_release(struct store *store, const struct content *content);

/* `*bytes` is what an earlier version of this manifest takes, or 0; it is updated. */
bool store_put_case(struct store *store, const char *name, const struct test_case *test,
                    uint64_t *bytes);
void store_remove_case(struct store *store, const char *name, uint64_t bytes);
