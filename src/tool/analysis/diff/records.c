// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/records.h"

#include "util/alloc.h"

#include <stdlib.h>
#include <zstd.h>

#define BLOCK_BYTES (128u << 10)
#define COMPRESSION_LEVEL 1

/* Unpacked, it has each record behind its padded size, which is a uint64_t. */
struct record_block {
    void *packed;
    size_t packed_size, size;
    size_t first, count;
};

static void close_block(struct records *records)
{
    struct unpacked_block *open = &records->open;
    size_t room = ZSTD_compressBound(open->bytes.length);
    void *scratch = xrealloc(NULL, room);

    if (!records->compressor && !(records->compressor = ZSTD_createCCtx()))
        out_of_memory();

    size_t size = ZSTD_compressCCtx(records->compressor, scratch, room, open->bytes.data,
                                    open->bytes.length, COMPRESSION_LEVEL);

    if (ZSTD_isError(size))
        out_of_memory();
    *APPEND(records->blocks, records->block_count) =
        (struct record_block){.packed = memcpy(xrealloc(NULL, size), scratch, size),
                              .packed_size = size,
                              .size = open->bytes.length,
                              .first = open->first,
                              .count = open->count};
    free(scratch);
    free(open->starts);
    *open = (struct unpacked_block){.bytes = open->bytes, .first = records->count};
    open->bytes.length = 0;
}

void records_add(struct records *records, struct span record)
{
    struct unpacked_block *open = &records->open;
    uint64_t padded = (record.size + sizeof padded - 1) / sizeof padded * sizeof padded;

    *APPEND(open->starts, open->count) = open->bytes.length;
    text_add_bytes(&open->bytes, &padded, sizeof padded);
    text_add_bytes(&open->bytes, record.data, record.size);
    memset(text_extend(&open->bytes, padded - record.size), 0, padded - record.size);
    records->count++;
    if (open->bytes.length >= BLOCK_BYTES)
        close_block(records);
}

static bool holds(const struct unpacked_block *block, size_t index)
{
    return index - block->first < block->count;
}

static const struct unpacked_block *unpack(struct records *records, size_t index)
{
    struct unpacked_block *to = &records->cache[records->next_evicted++ % RECORDS_CACHED_BLOCKS];
    size_t low = 0;

    for (size_t high = records->block_count; high - low > 1;) {
        size_t middle = (low + high) / 2;

        *(records->blocks[middle].first <= index ? &low : &high) = middle;
    }

    const struct record_block *block = &records->blocks[low];

    if (!records->decompressor && !(records->decompressor = ZSTD_createDCtx()))
        out_of_memory();
    to->bytes.length = 0;
    if (ZSTD_decompressDCtx(records->decompressor, text_extend(&to->bytes, block->size),
                            block->size, block->packed, block->packed_size) != block->size)
        out_of_memory();
    to->first = block->first;
    to->count = block->count;
    to->starts = xrealloc(to->starts, block->count * sizeof *to->starts);
    for (size_t i = 0, at = 0; i < block->count; i++) {
        to->starts[i] = at;
        at += sizeof(uint64_t) + load_unsigned(to->bytes.data + at, sizeof(uint64_t));
    }
    return to;
}

struct span records_get(struct records *records, size_t index)
{
    const struct unpacked_block *block = &records->open;

    for (size_t i = 0; i < RECORDS_CACHED_BLOCKS && !holds(block, index); i++)
        block = &records->cache[i];
    if (!holds(block, index))
        block = unpack(records, index);

    const char *start = block->bytes.data + block->starts[index - block->first];

    return (struct span){.data = start + sizeof(uint64_t),
                         .size = load_unsigned(start, sizeof(uint64_t))};
}

static void free_unpacked(struct unpacked_block *block)
{
    text_free(&block->bytes);
    free(block->starts);
}

void records_free(struct records *records)
{
    for (size_t i = 0; i < records->block_count; i++)
        free(records->blocks[i].packed);
    for (size_t i = 0; i < RECORDS_CACHED_BLOCKS; i++)
        free_unpacked(&records->cache[i]);
    free_unpacked(&records->open);
    free(records->blocks);
    ZSTD_freeCCtx(records->compressor);
    ZSTD_freeDCtx(records->decompressor);
}
