// SPDX-License-Identifier: MIT
/* Walks an ftrace page of any size, byte order and size of long. It trusts nothing in it. */
#pragma once

#include "shared/ring/page.h"
#include "tracedat/cursor.h"

/* An absolute stamp has 59 bits, and takes the rest from the time before it. */
#define STAMP_BITS 59

struct walk {
    const uint8_t *page;
    uint32_t offset, end; /* in the page: of the next record, and of the data */
    uint64_t time;
    bool big_endian;
    bool has_loss;
    uint64_t lost;      /* 0 if the loss was not counted */
    const char *damage; /* why the walk stopped at `offset`, or NULL */
};

/* A record of any type. */
struct walk_record {
    uint32_t type; /* enum record_type, or the length of a short one in words */
    uint32_t offset;
    const uint8_t *payload; /* NULL unless it is an event */
    uint32_t size;          /* of the payload */
};

/* `size` is the number of bytes available, which must cover the page's header. */
static inline struct walk walk_start(const uint8_t *page, uint32_t size, unsigned long_size,
                                     bool big_endian)
{
    uint64_t commit = load_ordered(page + 8, long_size, big_endian);
    uint32_t start = 8 + long_size, end = start + (uint32_t)(commit & COMMIT_LENGTH_MASK);
    struct walk walk = {.page = page,
                        .offset = start,
                        .end = end,
                        .time = load_ordered(page, 8, big_endian),
                        .big_endian = big_endian,
                        .has_loss = commit & COMMIT_LOSS};

    if (end > size) {
        walk.damage = "a page claims more data than it has room for";
        walk.offset = walk.end = 8;
        walk.has_loss = false;
    } else if (walk.has_loss && (commit & COMMIT_LOSS_COUNTED) && size - end >= long_size) {
        walk.lost = load_ordered(page + end, long_size, big_endian);
    }
    return walk;
}

static inline bool walk_stop(struct walk *walk, const char *damage)
{
    walk->damage = damage;
    walk->end = walk->offset;
    return false;
}

/* Returns false at the end of the page, or at damage. */
static ALWAYS_INLINE bool walk_next(struct walk *walk, struct walk_record *record)
{
    const uint8_t *at = walk->page + walk->offset;
    uint32_t left = walk->end - walk->offset;

    if (left < 4)
        return left ? walk_stop(walk, "a page's data ends inside a record") : false;

    uint32_t header = (uint32_t)load_ordered(at, 4, walk->big_endian);
    uint32_t type = walk->big_endian ? header >> RECORD_DELTA_BITS : header % 32;
    uint64_t delta = walk->big_endian ? header % (1u << RECORD_DELTA_BITS) : header / 32;
    uint64_t second = left >= 8 ? load_ordered(at + 4, 4, walk->big_endian) : 0, size = 8;

    *record = (struct walk_record){.type = type, .offset = walk->offset};
    if (LIKELY(type != RECORD_LONG && type < RECORD_PADDING)) {
        size = 4 + 4 * type;
        record->payload = at + 4;
    } else if (type == RECORD_LONG) {
        size = 4 + (second + 3) / 4 * 4;
        record->payload = at + 8;
    } else if (type == RECORD_PADDING) {
        /* Padding at the end of a page may have no length. */
        size = second && second <= left - 4 ? 4 + second : left;
    } else {
        delta |= second << RECORD_DELTA_BITS;
        if (type == RECORD_TIME_ABSOLUTE)
            walk->time = walk->time >> STAMP_BITS << STAMP_BITS;
    }
    if (size > left || (type == RECORD_LONG && size < 12))
        return walk_stop(walk, size > left ? "a record is longer than the rest of its page"
                                           : "a record has no contents");
    record->size = record->payload ? (uint32_t)(at + size - record->payload) : 0;
    walk->time += delta;
    walk->offset += (uint32_t)size;
    return true;
}
