// SPDX-License-Identifier: MIT
/*
 * The loops through which every scanned byte passes. They use the compiler's vectors, and no
 * floating-point instruction. `data` need not be aligned, and a part of a scalar at its end is
 * ignored.
 */
#pragma once

#include "shared/base/basics.h"

/* The greatest of the scalars of 4 or 8 bytes, without their sign bits. */
uint64_t sieve_greatest(const uint8_t *data, size_t size, size_t width);

/* The bitwise or of (word & mask) + addend, over the words of 8 bytes. */
uint64_t sieve_sums(const uint8_t *data, size_t size, uint64_t mask, uint64_t addend);

/* Whether a word of 4 bytes is `exact`, or without its sign bit is one of the `magnitudes`. */
bool sieve_has_word(const uint8_t *data, size_t size, const int32_t magnitudes[static 2],
                    int32_t exact);
