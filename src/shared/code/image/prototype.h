// SPDX-License-Identifier: MIT
/* What a kernel's symbol, and its image's declarations, say of it. The results are on the heap. */
#pragma once

#include <stddef.h>

/* Demangled, without its result and its parameters: "scale<double>". NULL without memory. */
char *prototype_name(const char *symbol);

/*
 * As in shared/events/parameters.h. The driver has said that there are `count`, and a source that
 * has another number of them is not believed. `declarations` may be NULL, and so may the result.
 */
char *prototype_parameters(const char *symbol, const char *declarations, size_t count);
