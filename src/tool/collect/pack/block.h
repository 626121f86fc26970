// SPDX-License-Identifier: MIT
/*
 * A zstd frame of one block (RFC 8878). The caller says where to look for repeated bytes. Whatever
 * it says, the frame is right, since the bytes are compared.
 */
#pragma once

#include "shared/base/basics.h"

#define BLOCK_MAX_BYTES (128u << 10)
#define BLOCK_MAX_RANGE 4096
#define BLOCK_MARGIN 64 /* bytes are compared so many at a time */

struct zstd_block;

/* NULL without memory, or on an x86 processor without AVX2. Free it with free(). */
struct zstd_block *zstd_block_create(void);

/* `data` must stay until zstd_block_finish(). */
void zstd_block_start(struct zstd_block *block, struct span data);

/*
 * Stores the bytes from `start` to `end` as copies of those `distance` before them, wherever they
 * are equal. Ranges come in order, are at most BLOCK_MAX_RANGE long, and end BLOCK_MARGIN or more
 * before the data does. `distance` is from 1 to `start`.
 */
void zstd_block_match(struct zstd_block *block, uint32_t start, uint32_t end, uint32_t distance);

/* The frame, which lasts until the next one; empty if it would be no smaller than the data. */
struct span zstd_block_finish(struct zstd_block *block);
