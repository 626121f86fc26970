// SPDX-License-Identifier: MIT
/*
 * The two ways in which a fatbin's members are compressed. False unless exactly `size` bytes come
 * out.
 */
#pragma once

#include "base/basics.h"

/* No input grows by more, so a size beyond these is damage. */
#define LZ4_MAX_RATIO 255
#define ZSTD_MAX_RATIO 32768

/* One block, without a frame. */
bool unpack_lz4(struct span packed, uint8_t *to, size_t size);

/* It loads the system's libzstd for the while, and is false without one. */
bool unpack_zstd(struct span packed, uint8_t *to, size_t size);
