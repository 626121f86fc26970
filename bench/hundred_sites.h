// SPDX-License-Identifier: MIT
#pragma once

// clang-format off
#define TEN_TIMES(statement) \
    statement; statement; statement; statement; statement; statement; statement; statement; statement; statement
// clang-format on

/* Makes a call from a hundred places in turn. */
#define FROM_100_SITES(call) TEN_TIMES(TEN_TIMES(call))

/* Keeps the call before it from becoming a jump, which would leave no frame. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")
