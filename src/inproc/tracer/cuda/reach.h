// SPDX-License-Identifier: MIT
/*
 * The memory that a launch can reach. A pointer does not say where its array ends, and frameworks
 * cut many arrays from one allocation. Unless they declare those as blocks, flyrec divides the
 * allocation among the launch's pointers, each of which has the bytes up to the next.
 *
 * Within those, the array itself probably ends where an earlier launch or transfer had another
 * begin. That is only a guess, so what lies beyond is still read, and the analyses weigh it less.
 */
#pragma once

#include "inproc/tracer/cuda/arguments.h"
#include "inproc/tracer/values/footprint.h"

/*
 * Follows the arguments, the pointers and tensor maps inside them, and the variables of `module`,
 * which may be NULL. The result is one block on the heap; NULL without memory.
 */
struct footprint *reach_of(const struct bound_kernel *bound, const struct cuda_module *module,
                           int64_t queue);

/* Notes that a transfer has written those bytes, which are then likely to be in one array. */
void reach_note_transfer(const struct memory *memory, struct extent bytes);
