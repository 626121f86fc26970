// SPDX-License-Identifier: MIT
/* Plain text is printable ASCII, and so safe as it stands. Most text is plain, and short. */
#pragma once

#include "shared/base/basics.h"

typedef signed char plain_block __attribute__((vector_size(16)));
typedef uint64_t plain_words __attribute__((vector_size(16)));

/* Each of 1 to 16 characters at least once, and no other. */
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

/* Whether it is plain, and has neither of those two characters. */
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
