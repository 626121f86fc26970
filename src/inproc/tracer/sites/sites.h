// SPDX-License-Identifier: MIT
/*
 * Call sites. A site is the whole stack of a call, native frames and Python's, since only the
 * reader can tell which of them is the user's. Each stack is recorded once, and then known by a
 * number.
 */
#pragma once

#include <stdint.h>

/* The run-wide number of this thread's stack, from the frame that a call returns to; 0 without
 * memory. */
uint32_t site_of(const void *return_address);
