// SPDX-License-Identifier: MIT
/* The names of output files. */
#pragma once

#include "base/basics.h"

#include <sys/types.h>

/* Expands %p, %h, %r, %q{VARIABLE} and %%. On the heap; NULL on failure. */
char *output_expand(const char *pattern, pid_t pid, struct error *error);

/* The rank that a job's launcher gave this process, or NULL. */
const char *output_rank(void);

/* Whether it has a rank, and there are others. */
bool output_is_one_of_many(void);
