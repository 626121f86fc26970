// SPDX-License-Identifier: MIT
/*
 * What the double needs to know of a fatbin, a cubin or PTX. It shares no code with flyrec's own
 * reader, and trusts its input.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct image_kernel {
    struct image_kernel *next;
    char *symbol;
    size_t count, *offsets, *sizes; /* of its parameters */
};

struct image_variable {
    struct image_variable *next;
    char *symbol;
    size_t bytes;
    char *initial; /* NULL for zeros, and for any variable of PTX */
};

struct image {
    struct image_kernel *kernels; /* in the order of the file */
    struct image_variable *variables;
    size_t kernel_count;
};

/* False if it is none of the three. The result points nowhere into `bytes`, and is never freed. */
bool image_read(const char *bytes, struct image *image);
