// SPDX-License-Identifier: MIT
/* Writes the wire format of protocol buffers into a text. */
#pragma once

#include "util/text.h"

#define VARINT_MAX_BYTES 10

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2
};

/* Returns the count of bytes. */
static inline size_t varint_store(char *to, uint64_t number)
{
    size_t count = 0;

    for (; number >= 0x80; number >>= 7)
        to[count++] = (char)(number | 0x80);
    to[count++] = (char)number;
    return count;
}

static ALWAYS_INLINE void text_add_varint(struct text *out, uint64_t number)
{
    char *at = text_reserve(out, VARINT_MAX_BYTES);

    text_claim(out, at + varint_store(at, number));
}

/* A field's tag, and the number or length that follows it. */
static ALWAYS_INLINE void proto_head(struct text *out, unsigned field, enum wire_type type,
                                     uint64_t number)
{
    char *at = text_reserve(out, 2 * VARINT_MAX_BYTES);

    at += varint_store(at, field << 3 | type);
    text_claim(out, at + varint_store(at, number));
}

static ALWAYS_INLINE void proto_number(struct text *out, unsigned field, uint64_t number)
{
    proto_head(out, field, WIRE_VARINT, number);
}

static inline void proto_fixed64(struct text *out, unsigned field, uint64_t number)
{
    text_add_varint(out, field << 3 | WIRE_FIXED64);
    text_add_bytes(out, &number, sizeof number);
}

static inline void proto_bytes(struct text *out, unsigned field, const void *data, size_t size)
{
    proto_head(out, field, WIRE_BYTES, size);
    text_add_bytes(out, data, size);
}

static inline void proto_string(struct text *out, unsigned field, const char *string)
{
    proto_bytes(out, field, string, strlen(string));
}

/* Begins a message within a message. Give the result to proto_close(). */
static ALWAYS_INLINE size_t proto_open(struct text *out, unsigned field)
{
    proto_head(out, field, WIRE_BYTES, 0);
    return out->length;
}

/* proto_open() left one byte for the length, so a message of 128 bytes or more has to move. */
static inline void proto_close_long(struct text *out, size_t start)
{
    char length[VARINT_MAX_BYTES];
    size_t size = out->length - start, count = varint_store(length, size);

    text_extend(out, count - 1);
    memmove(out->data + start + count - 1, out->data + start, size);
    memcpy(out->data + start - 1, length, count);
}

static ALWAYS_INLINE void proto_close(struct text *out, size_t start)
{
    if (LIKELY(out->length - start < 0x80))
        out->data[start - 1] = (char)(out->length - start);
    else
        proto_close_long(out, start);
}
