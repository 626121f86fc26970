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

static inline void text_add_varint(struct text *out, uint64_t number)
{
    size_t count = varint_store(text_extend(out, VARINT_MAX_BYTES), number);

    out->length -= VARINT_MAX_BYTES - count;
}

static inline void proto_number(struct text *out, unsigned field, uint64_t number)
{
    text_add_varint(out, field << 3 | WIRE_VARINT);
    text_add_varint(out, number);
}

static inline void proto_fixed64(struct text *out, unsigned field, uint64_t number)
{
    text_add_varint(out, field << 3 | WIRE_FIXED64);
    text_add_bytes(out, &number, sizeof number);
}

static inline void proto_bytes(struct text *out, unsigned field, const void *data, size_t size)
{
    text_add_varint(out, field << 3 | WIRE_BYTES);
    text_add_varint(out, size);
    text_add_bytes(out, data, size);
}

static inline void proto_string(struct text *out, unsigned field, const char *string)
{
    proto_bytes(out, field, string, strlen(string));
}

/* Begins a message within a message. Give the result to proto_close(). */
static inline size_t proto_open(struct text *out, unsigned field)
{
    text_add_varint(out, field << 3 | WIRE_BYTES);
    text_add_char(out, 0);
    return out->length;
}

/* One byte was left for the length, so a long message has to move. */
static inline void proto_close(struct text *out, size_t start)
{
    char length[VARINT_MAX_BYTES];
    size_t size = out->length - start, count = varint_store(length, size);

    if (count == 1) {
        out->data[start - 1] = length[0];
        return;
    }
    text_extend(out, count - 1);
    memmove(out->data + start + count - 1, out->data + start, size);
    memcpy(out->data + start - 1, length, count);
}
