// SPDX-License-Identifier: MIT
/* Fast tests for "plain" text: printable ASCII, which needs no escaping. */
#pragma once

#include "shared/base/basics.h"

typedef signed char plain_block __attribute__((vector_size(16)));
typedef uint64_t plain_words __attribute__((vector_size(16)));

/*
 * Fills a vector from a string of 1 to 16 bytes. Bytes are repeated, so that none past the end is
 * read.
 */
static ALWAYS_INLINE plain_block plain_gather(const char *string, size_t length)
{
    const char *end = string + length;
    uint64_t word;

    if (length >= 8)
        return (plain_block)(plain_words){load_unsigned(string, 8), load_unsigned(end - 8, 8)};
    if (length >= 4)
        word = load_unsigned(string, 4) | load_unsigned(end - 4, 4) << 32;
    else
        word = (load_unsigned(string, 1) * 0x101 | load_unsigned(string + length / 2, 1) << 16 |
                load_unsigned(end - 1, 1) << 24) *
               0x100000001;
    return (plain_block)(plain_words){word, word};
}

static ALWAYS_INLINE plain_block plain_offenders(plain_block block, signed char first,
                                                 signed char second)
{
    return (block < ' ') | (block == 0x7f) | (block == first) | (block == second);
}

/* Whether the string is printable ASCII and contains neither `first` nor `second`. */
static ALWAYS_INLINE bool is_plain_without(const char *string, size_t length, signed char first,
                                           signed char second)
{
    if (!length)
        return true;

    size_t last = length - min_u64(length, sizeof(plain_block));
    plain_block found = plain_offenders(plain_gather(string + last, length - last), first, second);

    for (size_t at = 0; at < last; at += sizeof(plain_block))
        found |= plain_offenders(plain_gather(string + at, sizeof(plain_block)), first, second);
    return !(((plain_words)found)[0] | ((plain_words)found)[1]);
}

static inline bool is_plain_text(const char *string, size_t length)
{
    return is_plain_without(string, length, 0x7f, 0x7f);
}
