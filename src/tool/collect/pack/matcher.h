// SPDX-License-Identifier: MIT
/*
 * Compresses pages to an ordinary zstd frame, in less time than zstd takes. It does
 * not search for matches: it compares each record with one earlier record of its type.
 */
#pragma once

#include "shared/ring/page.h"
#include "tool/collect/pack/block.h"

/* The pages may hold anything, and are at most BLOCK_MAX_BYTES. Returns as zstd_block_finish()
 * does. */
struct span matcher_compress(struct zstd_block *block, const struct page *pages, size_t count);
