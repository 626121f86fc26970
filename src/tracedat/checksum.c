// SPDX-License-Identifier: MIT
#include "tracedat/checksum.h"

#include "util/alloc.h"
#include "util/io.h"

#include <stdlib.h>

#include "shared/base/xxh3.h"

uint32_t checksum(const void *data, size_t size, uint64_t offset)
{
    return (uint32_t)XXH3_64bits_withSeed(data, size, offset);
}

uint32_t checksum_of_head_sums(struct head_sums sums, uint64_t offset)
{
    sums.own = 0;
    return checksum(&sums, sizeof sums, offset);
}

bool block_sums_write(int fd, const struct block_table *table)
{
    char *bytes = xzalloc(min_u64(table->count, SUMS_IN_GROUP) * SUM_BLOCK_BYTES);
    bool written = true;

    for (uint64_t first = 0; written && first < table->count; first += SUMS_IN_GROUP) {
        size_t count = min_u64(table->count - first, SUMS_IN_GROUP);
        uint64_t base = block_start(table, first);
        uint64_t offset = block_group_offset(table, first / SUMS_IN_GROUP);
        uint32_t sums[SUMS_IN_GROUP + 1];

        written = read_all_at(fd, bytes, block_start(table, first + count) - base, base);
        for (size_t i = 0; i < count; i++) {
            uint64_t start = block_start(table, first + i);

            sums[i] =
                checksum(bytes + (start - base), block_start(table, first + i + 1) - start, start);
        }
        sums[count] = checksum(sums, count * sizeof *sums, offset);
        written = written && write_all_at(fd, sums, (count + 1) * sizeof *sums, offset);
    }
    free(bytes);
    return written;
}
