// SPDX-License-Identifier: MIT
#include "tool/collect/page_builder.h"

#include <string.h>

static void add_word(struct page_builder *builder, uint32_t word)
{
    memcpy(builder->page->data + builder->length, &word, sizeof word);
    builder->length += sizeof word;
}

uint8_t *page_builder_add(struct page_builder *builder, uint64_t time, uint32_t size)
{
    uint64_t delta = time - builder->time;
    bool extends = delta >> RECORD_DELTA_BITS, is_long = size > RECORD_SHORT_MAX;

    if (builder->length + 8u * extends + 4u * is_long + 4 + size > PAGE_DATA_BYTES)
        return NULL;
    if (extends) {
        add_word(builder, (uint32_t)delta << RECORD_TYPE_BITS | RECORD_TIME_EXTEND);
        add_word(builder, (uint32_t)(delta >> RECORD_DELTA_BITS));
    }
    add_word(builder, (extends ? 0 : (uint32_t)delta << RECORD_TYPE_BITS) |
                          (is_long ? RECORD_LONG : size / 4));
    if (is_long)
        add_word(builder, size + 4);
    builder->time = time;
    builder->length += size;
    return builder->page->data + builder->length - size;
}

struct page_builder page_builder_start_gap(struct page *page, uint64_t time, uint16_t type,
                                           int32_t tid, uint64_t lost)
{
    struct page_builder builder = page_builder_start(page, time);
    struct {
        struct common_fields common;
        uint64_t events;
    } gap = {{.type = type, .tid = tid}, lost};

    memcpy(page_builder_add(&builder, time, sizeof gap), &gap, sizeof gap);
    page_seal(page, builder.length, lost);
    return builder;
}
