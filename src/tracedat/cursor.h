// SPDX-License-Identifier: MIT
/* Reads numbers and strings from bytes in memory, in either byte order. */
#pragma once

#include "shared/base/basics.h"

static inline bool is_number_size(size_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

/* Loads an integer of 1, 2, 4 or 8 bytes. */
static ALWAYS_INLINE uint64_t load_ordered(const void *address, size_t size, bool big_endian)
{
    uint64_t value = load_unsigned(address, size);

    return UNLIKELY(big_endian) && size ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

/* Reading past the end yields zeros and sets `overran`. */
struct cursor {
    const char *at;
    size_t left;
    bool big_endian;
    bool overran;
};

static inline struct span take_bytes(struct cursor *cursor, uint64_t size)
{
    struct span bytes = {cursor->at, size};

    if (size > cursor->left || !cursor->at) {
        *cursor = (struct cursor){.at = "",
                                  .left = 0,
                                  .big_endian = cursor->big_endian,
                                  .overran = cursor->overran || size};
        return (struct span){"", 0};
    }
    cursor->at += size;
    cursor->left -= size;
    return bytes;
}

static inline uint64_t take_integer(struct cursor *cursor, size_t size)
{
    struct span bytes = take_bytes(cursor, size);

    return load_ordered(bytes.data, bytes.size, cursor->big_endian);
}

static inline const char *take_string(struct cursor *cursor)
{
    return span_string(
        take_bytes(cursor, (cursor->at ? strnlen(cursor->at, cursor->left) : 0) + 1));
}

/* Takes a length of `size` bytes, and then that many bytes. */
static inline struct span take_sized(struct cursor *cursor, size_t size)
{
    return take_bytes(cursor, take_integer(cursor, size));
}
