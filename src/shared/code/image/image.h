// SPDX-License-Identifier: MIT
/* Reads an image, which is what CUDA loads a module from: a fatbin, a cubin, or PTX. */
#pragma once

#include "shared/base/basics.h"

/* Finds the size of an image that the driver has accepted, and looks through nvcc's wrapper. */
struct span image_extent(const void *image);

/* Whether the bytes begin like a fatbin or a cubin. */
bool image_is_binary(struct span image);

#define IMAGE_COMPILER_MAX 64

/* The compiler's version, like "release 13.0, V13.0.88"; NULL if no uncompressed part has it. */
const char *image_compiler(struct span image, char text[static IMAGE_COMPILER_MAX]);

typedef void image_visitor(void *context, struct span code);

/* Visits a cubin or PTX, or a fatbin's first of each, unpacked. The image may be damaged. */
void image_visit_code(struct span image, image_visitor *visit, void *context);

/*
 * The parameters in the image's debug information, or NULL; the caller frees them. A function is
 * "\fSYMBOL\n", and then "TYPE\tNAME\n" for each parameter. A struct, or a pointer to one, has
 * "\tLAYOUT" after its name, as in shared/events/parameters.h. The image may be damaged.
 */
char *image_declarations(struct span image);
