// SPDX-License-Identifier: MIT
/* The two compressions of a fatbin's members. False unless exactly `size` bytes come out. */
#pragma once

#include "shared/base/basics.h"

/* One block, without a frame. */
bool unpack_lz4(struct span packed, uint8_t *to, size_t size);

/* Loads the system's libzstd for the call. False if there is none. */
bool unpack_zstd(struct span packed, uint8_t *to, size_t size);
