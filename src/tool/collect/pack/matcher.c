// SPDX-License-Identifier: MIT
#include "tool/collect/pack/matcher.h"

#include <string.h>

#define DATA_START ((uint32_t)offsetof(struct page, data))
#define TRAILER_START ((uint32_t)offsetof(struct page, trailer))
#define TYPE_MASK ((1u << RECORD_TYPE_BITS) - 1)
#define SHAPE_MASK (~(uint64_t)UINT32_MAX | TYPE_MASK)
#define SLOT_BITS 10
#define SLOTS (1 << SLOT_BITS)
#define LARGE_RECORD 64
#define LEAST_ZEROS 16 /* fewer at the end of a page are compared with those of the page before */

/*
 * Each record is compared with its *model*. Programs repeat themselves, so the model is usually
 * the record after the last one's model, and whole ranges of records have one distance. All
 * positions count from the first page, and no record is at 0.
 */
struct record_matcher {
    struct zstd_block *block;
    const uint8_t *data;
    uint32_t model; /* the one that is expected for the next record */
    uint32_t latest_of_type[SLOTS];
    uint32_t latest_of_ending[SLOTS]; /* only of large records */
};

static ALWAYS_INLINE uint64_t word_at(const uint8_t *data, size_t at)
{
    return load_unsigned(data + at, sizeof(uint64_t));
}

/* A record's first two words without the time: its size, and the type of a short one. */
static ALWAYS_INLINE uint64_t shape_at(const uint8_t *data, uint32_t at)
{
    return word_at(data, at) & SHAPE_MASK;
}

static ALWAYS_INLINE uint32_t slot_of(uint64_t key)
{
    return (uint32_t)(key * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS));
}

static uint32_t end_of_records(const uint8_t *data, uint32_t page)
{
    uint64_t length = word_at(data, page + offsetof(struct page, commit)) & COMMIT_LENGTH_MASK;

    return page + DATA_START + (uint32_t)min_u64(length, PAGE_DATA_BYTES);
}

/* For a record whose expected model has another shape. Returns 0 if there is none. */
static uint32_t find_model(const struct record_matcher *matcher, uint32_t at, uint32_t expected,
                           uint32_t latest)
{
    uint32_t page = expected - expected % PAGE_BYTES, next = page + PAGE_BYTES + DATA_START;

    return expected >= end_of_records(matcher->data, page) && next < at &&
                   shape_at(matcher->data, next) == shape_at(matcher->data, at)
               ? next
               : latest;
}

/* A large record, such as a launch, ends in what tells it from others of its type. */
static uint32_t refine_model(struct record_matcher *matcher, uint32_t at, uint32_t size,
                             uint32_t model)
{
    const uint8_t *last = matcher->data + size - 2 * sizeof(uint64_t);
    uint64_t first = word_at(last, at), second = word_at(last, at + 8);
    uint32_t *slot = &matcher->latest_of_ending[slot_of(first * 31 + second + size)];
    uint32_t other = *slot;

    *slot = at;
    if (word_at(last, model) == first && word_at(last, model + 8) == second)
        return model;
    return other && word_at(last, other) == first && word_at(last, other + 8) == second ? other
                                                                                        : model;
}

static ALWAYS_INLINE uint32_t *latest_of_type(struct record_matcher *matcher, uint64_t type)
{
    return &matcher->latest_of_type[type % SLOTS];
}

/* Passes over small records whose model is the expected one, as most are. */
static ALWAYS_INLINE size_t skip_expected(struct record_matcher *matcher, size_t at, size_t end,
                                          size_t distance)
{
    const uint8_t *data = matcher->data;

    for (;;) {
        uint64_t words = word_at(data, at), size = 4 * (words & TYPE_MASK);

        if ((words ^ word_at(data, at - distance)) & SHAPE_MASK || size - 4 >= LARGE_RECORD - 8 ||
            at + size >= end)
            return at;
        *latest_of_type(matcher, words >> 32) = (uint32_t)at;
        at += 4 + size;
    }
}

/* Returns where the records end. */
static uint32_t match_records(struct record_matcher *matcher, uint32_t page)
{
    const uint8_t *data = matcher->data;
    uint32_t at = page + DATA_START, end = end_of_records(data, page), model = matcher->model;
    uint32_t start = at, distance = 0;

    while (at < end) {
        uint64_t shape = shape_at(data, at), size = 4 + 4 * (shape & TYPE_MASK), type = shape >> 32;

        if ((shape & TYPE_MASK) == RECORD_LONG) {
            size = 4 + (shape >> 32);
            type = word_at(data, at + 8);
        } else if (UNLIKELY((shape & TYPE_MASK) == RECORD_TIME_EXTEND)) {
            size = 8;
        }
        if (UNLIKELY(size > end - at))
            break;

        uint32_t *latest = latest_of_type(matcher, type);

        if (UNLIKELY(shape_at(data, model) != shape))
            model = find_model(matcher, at, model, *latest);
        if (size >= LARGE_RECORD)
            model = refine_model(matcher, at, (uint32_t)size, model);
        if (UNLIKELY(at - model != distance)) {
            if (distance)
                zstd_block_match(matcher->block, start, at, distance);
            start = at;
            distance = at - model;
        }
        *latest = at;
        at = (uint32_t)skip_expected(matcher, at + size, end, distance);
        model = at - distance;
    }
    if (distance)
        zstd_block_match(matcher->block, start, at, distance);
    matcher->model = model;
    return at;
}

struct span matcher_compress(struct zstd_block *block, const struct page *pages, size_t count)
{
    struct record_matcher matcher = {.block = block, .data = (const uint8_t *)pages};
    uint32_t size = (uint32_t)count * PAGE_BYTES;

    zstd_block_start(block, (struct span){pages, size});
    for (uint32_t page = 0; page < size; page += PAGE_BYTES) {
        uint32_t at = match_records(&matcher, page);
        uint32_t next = page + PAGE_BYTES + DATA_START;

        if (page + TRAILER_START - at >= LEAST_ZEROS) {
            zstd_block_match(block, at, page + TRAILER_START, 1);
            at = page + TRAILER_START;
        }
        if (page)
            zstd_block_match(block, at, (uint32_t)min_u64(next, size - BLOCK_MARGIN), PAGE_BYTES);
    }
    return zstd_block_finish(block);
}
