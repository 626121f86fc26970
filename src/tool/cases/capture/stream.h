// SPDX-License-Identifier: MIT
/*
 * Writes a large blob in constant memory. While the caller hands over its bytes, one thread digests
 * them, and another compresses and writes them, past the page cache where the file system can.
 */
#pragma once
#include "tool/cases/capture/blob.h"

/* Level 1 gains a tenth on floating-point data, at a tenth of the speed. */
#define QUICK_LEVEL (-1)

struct blob_stream;

/* It takes over `fd`. NULL, with errno set, if its threads cannot start. */
struct blob_stream *stream_start(int fd);

/* Returns at most the bytes that have been written so far. */
uint64_t stream_add(struct blob_stream *stream, struct span data);

/* Frees it, and sets `*packed` to the file's size. Returns 0 or the errno of a failed write. */
int stream_end(struct blob_stream *stream, char sha256[static SHA256_DIGITS + 1], uint64_t *packed);
