// SPDX-License-Identifier: MIT
/* What CUDA loads a module from: a fatbin, a cubin, or PTX. */
#pragma once

#include "shared/base/basics.h"

/* The bytes of an image that the driver has accepted, which is given no size; without a wrapper. */
struct span image_extent(const void *image);

/* Whether the bytes begin like a fatbin or a cubin. */
bool image_is_binary(struct span image);

#define IMAGE_COMPILER_MAX 64

/* Like "release 13.0, V13.0.88", from a part that is not compressed; NULL if none says. */
const char *image_compiler(struct span image, char text[static IMAGE_COMPILER_MAX]);

typedef void image_visitor(void *context, struct span code);

/* Visits a cubin or PTX; of a fatbin, the first of each, unpacked. Any bytes are safe to give. */
void image_visit_code(struct span image, image_visitor *visit, void *context);

/*
 * The parameters that its debug information declares, on the heap; NULL if it has none. A function
 * is "\fSYMBOL\n", and then "TYPE\tNAME\n" for each parameter. Any bytes are safe to give.
 */
char *image_declarations(struct span image);
