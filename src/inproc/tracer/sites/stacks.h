// SPDX-License-Identifier: MIT
/*
 * Native stacks, for --stacks. To unwind takes microseconds for a few frames, so each stack is
 * unwound once. It is known again by the return addresses that stand at the same places in memory.
 */
#pragma once

#include "shared/base/basics.h"

#define STACK_MAX_FRAMES 128

/* Defines the site of a return address, below the site `caller`, or 0. Returns its id. */
typedef uint32_t frame_definer(const void *return_address, uint32_t caller);

/* The site of the thread's stack from the frame that `return_address` is in; 0 if there is none. */
uint32_t stack_site(const void *return_address, frame_definer *define);
