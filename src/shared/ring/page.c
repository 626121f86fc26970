// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "shared/ring/page.h"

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
