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
 * groups: the sums of so many blocks, or of the last ones, and then the group's own, by which
 * damage to a sum is told from damage to its block.
 */
#define SUM_BLOCK_BYTES 4096
#define SUMS_IN_GROUP 255

struct block_table {
    uint64_t offset;     /* of its section */
    uint64_t count;      /* of blocks; the last may be empty, since it moves the streams itself */
    uint64_t start, end; /* of the streams, which is all that follows the head */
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

/* Of bytes that lie at `offset`. */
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

/* Enough for streams of that size, wherever they begin. */
static inline uint64_t blocks_for(uint64_t bytes)
{
    return bytes / SUM_BLOCK_BYTES + 2;
}

/* Of the section's contents. */
static inline uint64_t block_sums_size(uint64_t count)
{
    return (count + (count + SUMS_IN_GROUP - 1) / SUMS_IN_GROUP) * sizeof(uint32_t);
}

/* Reads the streams back from `fd`, and fills in their sums. Sets errno if it fails. */
bool block_sums_write(int fd, const struct block_table *table);
