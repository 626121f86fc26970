// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* ftrace's ring-buffer page, with flyrec's trailer. Stored in arenas and traces: never reorder. */
#pragma once

#ifdef __KERNEL__
#include <linux/stddef.h>
#include <linux/types.h>
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#endif

#define PAGE_BYTES 4096
#define PAGE_DATA_BYTES 4000
#define PAGE_MAGIC 0x4547415052594c46ull /* "FLYRPAGE" */
#define PAGE_VERSION 1

#define COMMIT_LENGTH_MASK ((1u << 27) - 1)
#define COMMIT_LOSS_COUNTED (1u << 30) /* the count follows the data */
#define COMMIT_LOSS (1u << 31)

/* A record's first word has its type in the low bits, and the time since the last record above. */
#define RECORD_TYPE_BITS 5
#define RECORD_DELTA_BITS 27
#define RECORD_SHORT_MAX 112 /* types 1 to 28 give the payload's length in words */
#define RECORD_PAYLOAD_MAX (PAGE_DATA_BYTES - 8)

enum record_type {
    RECORD_LONG = 0,
    RECORD_PADDING = 29,
    RECORD_TIME_EXTEND = 30,
    RECORD_TIME_ABSOLUTE = 31,
};

enum ring_kind {
    RING_EVENTS,      /* one thread's events; may be dropped or overwritten */
    RING_DEFINITIONS, /* events that others refer to; overwritten only if not needed */
    RING_FORMATS,     /* the layout of each event type; stays in the arena for good */
};

/* Who wrote a page. A ring that goes to another process, or another name, starts a new page. */
struct page_owner {
    uint32_t process; /* unique in a run, which a pid is not */
    int32_t pid;
    int32_t tid; /* 0 if several threads did, one after the other */
    char name[16];
};

/* Lets a page be recognised, ordered and attributed wherever it is found. */
struct page_trailer {
    uint64_t sequence;    /* from 1 in each ring; 0 while the page holds nothing */
    uint64_t first_event; /* events offered to the ring before this page, kept or not */
    uint64_t arena;
    uint32_t ring;
    uint32_t next; /* pool index of the next page in the ring's circle */
    struct page_owner owner;
    uint16_t kind; /* enum ring_kind */
    uint16_t version;
    uint64_t magic;
};

struct page {
    uint64_t timestamp;
    uint64_t commit;
    uint8_t data[PAGE_DATA_BYTES];
    uint64_t loss_room; /* so that a count of lost events fits after a full page's data */
    struct page_trailer trailer;
};

_Static_assert(sizeof(struct page) == PAGE_BYTES, "page layout");
_Static_assert(offsetof(struct page, trailer) == 4024, "page layout");
_Static_assert(offsetof(struct page_trailer, owner) == 32, "trailer layout");

/* Every payload begins with these. */
struct common_fields {
    uint16_t type;
    uint8_t flags;
    uint8_t preempt_count;
    int32_t tid;
};

/* In `flags`: the record is a fragment of a later event, and does not count as an event. */
#define RECORD_IS_PART 0x80
/* In `flags`: the record continues the one before it, and is lost if that one is. */
#define RECORD_CONTINUES 0x40

/* Walks the records of a page that nobody is writing. It trusts nothing in it. */
struct page_cursor {
    const struct page *page;
    uint32_t offset; /* of the next record */
    uint32_t length;
    uint64_t time;
    bool damaged; /* stopped at something that is not a record */
};

struct record {
    uint64_t time;
    const uint8_t *payload;
    uint32_t size;
    uint32_t offset; /* of its header in the page's data */
};

static inline uint8_t record_flags(const struct record *record)
{
    return record->payload[offsetof(struct common_fields, flags)];
}

static inline bool record_is_event(const struct record *record)
{
    return !(record_flags(record) & RECORD_IS_PART);
}

void page_cursor_start(struct page_cursor *cursor, const struct page *page);

static inline uint32_t page_word_at(const struct page_cursor *cursor, uint32_t offset)
{
    uint32_t word;

    __builtin_memcpy(&word, cursor->page->data + offset, sizeof word);
    return word;
}

/* Returns false at the end of the page, or at damage. */
static inline bool page_cursor_next(struct page_cursor *cursor, struct record *record)
{
    /* No record is shorter than two words. */
    while (cursor->length - cursor->offset >= 8) {
        uint32_t start = cursor->offset;
        uint32_t header = page_word_at(cursor, start);
        uint32_t second = page_word_at(cursor, start + 4);
        uint32_t type = header & ((1u << RECORD_TYPE_BITS) - 1);

        cursor->time += header >> RECORD_TYPE_BITS;
        if (type == RECORD_TIME_EXTEND) {
            cursor->time += (uint64_t)second << RECORD_DELTA_BITS;
            cursor->offset += 8;
            continue;
        }

        uint32_t payload = start + (type == RECORD_LONG ? 8 : 4);
        uint32_t size = type == RECORD_LONG ? second - 4 : type * 4;

        /* flyrec writes neither padding nor absolute stamps. */
        if (type >= RECORD_PADDING || size % 4 != 0 || size < sizeof(struct common_fields) ||
            size > cursor->length - payload)
            break;
        *record = (struct record){.time = cursor->time,
                                  .payload = cursor->page->data + payload,
                                  .size = size,
                                  .offset = start};
        cursor->offset = payload + size;
        return true;
    }
    cursor->damaged |= cursor->offset != cursor->length;
    return false;
}

/* Cuts the data to `length`, clears the rest, and stores that `lost` events preceded the page. */
void page_seal(struct page *page, uint32_t length, uint64_t lost);

/* The count of lost events that page_seal() stored. */
uint64_t page_lost(const struct page *page);
