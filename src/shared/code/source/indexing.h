// SPDX-License-Identifier: MIT
/*
 * Finds the pointers of a kernel through which each work-item touches only its own element, as in
 * `x[get_global_id(0)]`, or in `x[i]` after `int i = get_global_id(0)`.
 *
 * The source is read as written, with its macros unexpanded. Wherever a macro or an included file
 * could change the answer, the answer is the weaker one.
 */
#pragma once

#include "shared/events/indexing.h"
#include "shared/events/parameters.h"

/*
 * Stores an enum indexing for each of the `count` parameters of the kernel called `name`. Returns
 * whether any is not INDEXING_UNKNOWN. `options` are those of the build.
 */
bool source_indexing(const char *source, const char *options, const char *name,
                     const struct parameter *parameters, size_t count, uint8_t *indexing);
