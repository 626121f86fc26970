// SPDX-License-Identifier: MIT
/*
 * What a build's source says of its kernels' parameters: how each is used, what it is cast to, what
 * is stored in it, and the layout of its struct. The source is preprocessed (preprocessor.h) and
 * parsed (parser.h) once for each combination of the conditions that only the compiler can decide.
 * A fact is kept if it holds in all of them. Time, memory and recursion are bounded.
 *
 * The facts are text, so that they can be joined and stored. Each kernel has a new line, its name,
 * a tab, and its parameters as in shared/events/parameters.h, without their roles and types.
 */
#pragma once

#include "shared/code/source/files.h"

/* On the heap. NULL if there is no source, no kernel, or too much that cannot be followed. */
char *kernel_facts_read(const struct compilation *compilation);

/* One kernel's parameters, on the heap; or NULL. `facts` may be NULL. */
char *kernel_facts_find(const char *facts, const char *kernel);
