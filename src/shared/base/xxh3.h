// SPDX-License-Identifier: MIT
/* xxHash, as inline functions, so that no library is needed. */
#pragma once

/* Load words with memcpy(). With GCC on Arm, xxHash's own way breaks the rules of aliasing. */
#define XXH_FORCE_MEMORY_ACCESS 0
#define XXH_INLINE_ALL
#include <xxhash.h>
