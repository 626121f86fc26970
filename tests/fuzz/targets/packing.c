// SPDX-License-Identifier: MIT
/* Pages with any contents. libzstd must decode them again from what flyrec's encoder makes. */
#include "fuzz.h"

#include "tool/collect/pack/matcher.h"
#include "util/alloc.h"

#include <stdlib.h>
#include <zstd.h>

static void run(struct span input)
{
    size_t count = min_u64(input.size, BLOCK_MAX_BYTES) / PAGE_BYTES, size = count * PAGE_BYTES;
    struct zstd_block *block = count ? zstd_block_create() : NULL;

    if (!block)
        return;

    struct page *pages = memcpy(xzalloc(size), input.data, size), *decoded = xzalloc(size);
    struct span frame = matcher_compress(block, pages, count);

    if (frame.size) {
        REQUIRE(ZSTD_decompress(decoded, size, frame.data, frame.size) == size);
        REQUIRE(memcmp(decoded, input.data, size) == 0);
    }
    free(decoded);
    free(pages);
    free(block);
}

const struct fuzz_target packing_target = {"packing", run, .has_offsets = true};
