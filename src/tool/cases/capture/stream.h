// SPDX-License-Identifier: MIT
/*
 * Writes a large blob in constant memory. While the caller hands over its bytes, one thread digests
 * them, and another compresses and writes them, past the page cache where the file system can.
 */
#pragma once
#include "tool/cases/capture/blob.h"

/* zstd's level 1 saves a tenth more of floating-point data, but at a tenth of the speed. */
#define QUICK_LEVEL (-1)

struct blob_stream;

/* Takes ownership of `fd`. Returns NULL, with errno set, if the threads cannot start. */
struct blob_stream *stream_start(int fd);

/* Returns a lower bound of the bytes written so far. */
uint64_t stream_add(struct blob_stream *stream, struct span data);

/* Frees the stream, and sets `*packed` to the size of the file. Returns 0 or an errno. */
int stream_end(struct blob_stream *stream, char sha256[static SHA256_DIGITS + 1], uint64_t *packed);
