// SPDX-License-Identifier: MIT
/* Adds blobs to a store, each once. */
#pragma once
#include "tool/cases/capture/blob_store.h"
#include "tool/cases/capture/stream.h"

/* All zero is empty. */
struct blob_writer {
    uint64_t argument; /* may be set: a key for what the blob is the contents of */
    bool is_input;

    bool failed;
    uint64_t bytes;
    struct text held; /* while it is small: it may turn out to be there already */
    struct blob_stream *stream;
    char *partial;
};

void blob_add(struct store *store, struct blob_writer *writer, struct span data);

/* Empties the writer, and takes a reference to the blob. */
bool blob_end(struct store *store, struct blob_writer *writer, struct content *content);
void blob_abandon(struct store *store, struct blob_writer *writer);

/* Takes a reference if the blob is there, and sound. */
bool blob_retain(struct store *store, const struct content *content);
void blob_release(struct store *store, const struct content *content);

/* It stays for good, and its references need no more counting. */
void blob_keep(struct store *store, const struct content *content);
