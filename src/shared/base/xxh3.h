// SPDX-License-Identifier: MIT
/* xxHash, as inline functions, so that no library is needed. */
#pragma once

/* With GCC on Arm, its own way to load words breaks the rules of aliasing. This selects memcpy().
 */
#define XXH_FORCE_MEMORY_ACCESS 0
#define XXH_INLINE_ALL
#include <xxhash.h>
