// SPDX-License-Identifier: MIT
/*
 * Call sites. A site is the whole stack of a call, native frames and Python's, since only the
 * reader can tell which of them is the user's. Each stack is recorded once, and then known by a
 * number.
 */
#pragma once

#include "inproc/tracer/sites/stack_definition.h"

/* The run-wide number of this thread's stack, from the frame that a call returns to; 0 without
 * memory. */
uint32_t site_of(const void *return_address);

/*
 * Like site_of(), for a command that is recorded now and runs later. The site stays defined until
 * definition_release(), and stack_site_number() gives its number. NULL without memory.
 */
struct definition *site_hold(const void *return_address);
