// SPDX-License-Identifier: MIT
/* Adds blobs to a store, each once. */
#pragma once
#include "tool/cases/capture/blob_store.h"
#include "tool/cases/capture/stream.h"

/* A zeroed struct is empty. */
struct blob_writer {
    uint64_t argument; /* optional: identifies the kernel argument, to find a base for a patch */
    bool is_input;

    bool failed;
    uint64_t bytes;
    struct text held; /* a small blob is kept in memory, since it may already be stored */
    struct blob_stream *stream;
    char *partial;
};

void blob_add(struct store *store, struct blob_writer *writer, struct span data);

/* Stores the blob, takes a reference to it, and resets the writer. */
bool blob_end(struct store *store, struct blob_writer *writer, struct content *content);
void blob_abandon(struct store *store, struct blob_writer *writer);

/* Takes a reference if the blob is there, and sound. */
bool blob_retain(struct store *store, const struct content *content);
void blob_release(struct store *store, const struct content *content);

/* Makes the blob permanent, and stops counting its references. */
void blob_keep(struct store *store, const struct content *content);
