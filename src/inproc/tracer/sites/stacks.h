// SPDX-License-Identifier: MIT
/*
 * Native stacks, for --stacks. Unwinding takes microseconds, so each stack is unwound only once. It
 * is recognised later by finding the same return addresses at the same stack addresses.
 */
#pragma once

#include "shared/base/basics.h"

#define STACK_MAX_FRAMES 128

/* Returns the site id for a return address whose calling frame has the site `caller` (or 0). */
typedef uint32_t frame_definer(const void *return_address, uint32_t caller);

/* The site id of the thread's stack, starting at the frame of `return_address`; or 0. */
uint32_t stack_site(const void *return_address, frame_definer *define);
