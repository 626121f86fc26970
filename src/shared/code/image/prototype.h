// SPDX-License-Identifier: MIT
/* A kernel's name and parameters, from its symbol and debug information. Free the results. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The demangled name, without return type or parameters: "scale<double>". NULL without memory. */
char *prototype_name(const char *symbol);

/* The name for element_named() of a type of CUDA C++, or "". It is not on the heap. */
const char *prototype_element(const char *type);

/* Whether the symbol is a mangled one that declares any parameters. */
bool prototype_has_parameters(const char *symbol);

/*
 * The parameters, encoded as in shared/events/parameters.h; or NULL. `count` is the driver's. The
 * symbol or the `declarations` (which may be NULL) are ignored if they have another number.
 */
char *prototype_parameters(const char *symbol, const char *declarations, size_t count);
