// SPDX-License-Identifier: MIT
/* The two compressions of a fatbin's members. False unless exactly `size` bytes come out. */
#pragma once

#include "shared/base/basics.h"

/* One block, without a frame. */
bool unpack_lz4(struct span packed, uint8_t *to, size_t size);

/* It loads the system's libzstd for the while, and is false without one. */
bool unpack_zstd(struct span packed, uint8_t *to, size_t size);
