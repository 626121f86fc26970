// SPDX-License-Identifier: MIT
/* The names of output files. */
#pragma once

#include "shared/base/basics.h"

#include <sys/types.h>

/* Expands %p, %h, %r, %q{VARIABLE} and %%. The caller frees the result, which is NULL on failure.
 */
char *output_expand(const char *pattern, pid_t pid, struct error *error);
