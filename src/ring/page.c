// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "ring/page.h"

static uint32_t word_at(const struct page_cursor *cursor, uint32_t offset)
{
    uint32_t word;

    __builtin_memcpy(&word, cursor->page->data + offset, sizeof word);
    return word;
}

void page_cursor_start(struct page_cursor *cursor, const struct page *page)
{
    uint32_t length = page->commit & COMMIT_LENGTH_MASK;
    bool damaged = length > PAGE_DATA_BYTES || length % 4 != 0;

    *cursor = (struct page_cursor){
        .page = page,
        .length = damaged ? 0 : length,
        .time = page->timestamp,
        .damaged = damaged,
    };
}

bool page_cursor_next(struct page_cursor *cursor, struct record *record)
{
    /* No record is shorter than two words. */
    while (cursor->length - cursor->offset >= 8) {
        uint32_t start = cursor->offset;
        uint32_t header = word_at(cursor, start);
        uint32_t second = word_at(cursor, start + 4);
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
        *record = (struct record){cursor->time, cursor->page->data + payload, size, start};
        cursor->offset = payload + size;
        return true;
    }
    cursor->damaged |= cursor->offset != cursor->length;
    return false;
}

void page_seal(struct page *page, uint32_t length, uint64_t lost)
{
    uint8_t *end = (uint8_t *)page + offsetof(struct page, data) + length;

    __builtin_memset(end, 0, PAGE_DATA_BYTES + sizeof page->loss_room - length);
    page->commit = length;
    if (lost) {
        page->commit |= COMMIT_LOSS | COMMIT_LOSS_COUNTED;
        __builtin_memcpy(end, &lost, sizeof lost);
    }
}

uint64_t page_lost(const struct page *page)
{
    uint32_t length = page->commit & COMMIT_LENGTH_MASK;
    uint64_t lost = 0;

    if ((page->commit & COMMIT_LOSS_COUNTED) && length <= PAGE_DATA_BYTES)
        __builtin_memcpy(&lost, (const uint8_t *)page + offsetof(struct page, data) + length,
                         sizeof lost);
    return lost;
}
