// SPDX-License-Identifier: MIT
/* What CUDA loads a module from: a fatbin, a cubin, or PTX. */
#pragma once

#include "base/basics.h"

/* The bytes of an image that the driver has accepted, which is given no size; without a wrapper. */
struct span image_extent(const void *image);

/* Whether the bytes begin like a fatbin or a cubin. */
bool image_is_binary(struct span image);

/*
 * The parameters that its debug information declares, on the heap; NULL if it has none. A function
 * is "\fSYMBOL\n", and then "TYPE\tNAME\n" for each parameter. Any bytes are safe to give.
 */
char *image_declarations(struct span image);
