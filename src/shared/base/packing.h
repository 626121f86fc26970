// SPDX-License-Identifier: MIT
/* The formats' highest compression ratios. A size that claims more is damage: do not allocate. */
#pragma once

#define LZ4_MAX_RATIO 255
#define ZSTD_MAX_RATIO 32768
