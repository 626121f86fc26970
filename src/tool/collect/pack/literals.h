// SPDX-License-Identifier: MIT
/* The literals section of a zstd block (RFC 8878, sections 3.1.1.3.1 and 4.2). */
#pragma once

#include "shared/base/basics.h"

#define HUFFMAN_MAX_BITS 11

/* The room that literals_write() needs. */
#define LITERALS_BOUND(count) ((count)*HUFFMAN_MAX_BITS / 8 + 512)

/* Writes up to 128 KiB of literals, with Huffman codes if that is shorter. Returns the end. */
uint8_t *literals_write(const uint8_t *literals, size_t count, uint8_t *out);
