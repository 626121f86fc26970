// SPDX-License-Identifier: MIT
/*
 * The layout of an event's payload: the common fields, the fields of fixed size, a location for
 * each span, the bytes of the spans, and zeros up to a multiple of 4.
 */
#pragma once

#include "inproc/recorder/thread.h"
#include "shared/events/event_type.h"

static ALWAYS_INLINE size_t payload_size(size_t fixed_size, const struct span *spans, size_t count)
{
    size_t size = sizeof(struct common_fields) + fixed_size + count * sizeof(uint32_t);

#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++)
        size += spans[i].size;
    return (size + 3) & ~(size_t)3;
}

/* Most spans are empty or hold one number, which is not worth a call of memcpy. */
static ALWAYS_INLINE void copy_span(uint8_t *to, struct span span)
{
    if (span.size == 0)
        return;
    if (span.size == 8)
        memcpy(to, span.data, 8);
    else if (span.size == 4)
        memcpy(to, span.data, 4);
    else
        memcpy(to, span.data, span.size);
}

/* Writes the padding and the common fields, and returns the place of the fields of fixed size. */
static ALWAYS_INLINE uint8_t *payload_begin(uint8_t *payload, size_t size, uint16_t type)
{
    struct common_fields common = {.type = type, .tid = recorder_thread.tid};

    memset(payload + size - 4, 0, 4);
    memcpy(payload, &common, sizeof common);
    return payload + sizeof common;
}

static ALWAYS_INLINE void payload_put_spans(uint8_t *payload, size_t fixed_size,
                                            const struct span *spans, size_t count)
{
    uint8_t *locations = payload + sizeof(struct common_fields) + fixed_size;
    size_t offset = sizeof(struct common_fields) + fixed_size + count * sizeof(uint32_t);

#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++) {
        struct span span = spans[i];
        uint32_t location = (uint32_t)(span.size << 16 | offset);

        memcpy(locations + i * sizeof location, &location, sizeof location);
        copy_span(payload + offset, span);
        offset += span.size;
    }
}

static ALWAYS_INLINE void fill_payload(uint8_t *payload, size_t size, uint16_t type,
                                       struct span fixed, const struct span *spans, size_t count)
{
    copy_span(payload_begin(payload, size, type), fixed);
    payload_put_spans(payload, fixed.size, spans, count);
}
