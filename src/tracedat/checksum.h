// SPDX-License-Identifier: MIT
/*
 * The checksums that cover every byte of a file that flyrec writes. They are in two sections of its
 * head, which other readers pass over, and which trace-cmd drops when it rewrites a file. One
 * covers the head, part by part. The other covers the streams, block by block, so that a reader
 * checks only what it reads. All of this is stored: never reorder.
 */
#pragma once

#include "tracedat/container.h"

#define CHECKSUMS_VERSION 1

/*
 * Blocks are aligned in the file, so a plain page shares none. The section ID_BLOCK_SUMS has
 * groups: each holds the sums of up to SUMS_IN_GROUP blocks, and then a sum of those sums, which
 * tells a damaged sum from a damaged block.
 */
#define SUM_BLOCK_BYTES 4096
#define SUMS_IN_GROUP 255

struct block_table {
    uint64_t offset; /* of its section */
    uint64_t count;  /* of blocks; an upper bound, since this section's size moves the streams */
    uint64_t start, end; /* the range of the file that the blocks cover: all after the head */
};

/* The section ID_HEAD_SUMS. */
struct head_sums {
    struct section_header header;
    uint32_t version;
    uint32_t own; /* of the whole section, with 0 here */
    struct block_table blocks;
    struct part_sum {
        uint64_t offset;
        uint32_t size, sum;
    } parts[10]; /* the rest of the head in order, with only the header of ID_BLOCK_SUMS */
};

/* The checksum of bytes that are at `offset` in the file. */
uint32_t checksum(const void *data, size_t size, uint64_t offset);

uint32_t checksum_of_head_sums(struct head_sums sums, uint64_t offset);

/* Where block `index` begins; they count from 0, and each ends where the next begins. */
static inline uint64_t block_start(const struct block_table *table, uint64_t index)
{
    return index ? min_u64((table->start / SUM_BLOCK_BYTES + index) * SUM_BLOCK_BYTES, table->end)
                 : table->start;
}

static inline uint64_t block_group_offset(const struct block_table *table, uint64_t group)
{
    return table->offset + sizeof(struct section_header) +
           group * (SUMS_IN_GROUP + 1) * sizeof(uint32_t);
}

/* The most blocks that streams of this total size can touch. */
static inline uint64_t blocks_for(uint64_t bytes)
{
    return bytes / SUM_BLOCK_BYTES + 2;
}

/* The size of the contents of ID_BLOCK_SUMS. */
static inline uint64_t block_sums_size(uint64_t count)
{
    return (count + (count + SUMS_IN_GROUP - 1) / SUMS_IN_GROUP) * sizeof(uint32_t);
}

/* Reads the streams back from `fd`, and fills in their sums. Sets errno if it fails. */
bool block_sums_write(int fd, const struct block_table *table);
