// SPDX-License-Identifier: MIT
/* Nothing grows by more when it is unpacked, so a larger size is damage, and gets no memory. */
#pragma once

#define LZ4_MAX_RATIO 255
#define ZSTD_MAX_RATIO 32768
