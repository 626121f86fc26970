// SPDX-License-Identifier: MIT
#pragma once

#include "shared/base/basics.h"

/* One step of a 64-bit hash, in a few cycles. hash_number() would take ten times as long. */
static ALWAYS_INLINE uint64_t key_with(uint64_t key, uint64_t number)
{
    key = (key ^ number) * 0x9fb21c651e98df25ull;
    return key ^ key >> 32;
}
