// SPDX-License-Identifier: MIT
/* Turns return addresses into functions and lines, from the binaries that are now on the disk. */
#pragma once

#include "tool/reader/frame.h"
#include "util/string_map.h"

/* All zero is empty. */
struct symbols {
    struct string_map modules; /* by path */
};

/*
 * `call` has a module, an address and a build id; for a module without one, `modified_ns` is the
 * time that its file must have, or 0. Returns the frames at that address, on the heap: one for each
 * inlined call, the innermost first, and last the function that holds them. `problem` is set to why
 * the module could not be read, or to NULL.
 */
struct frame *symbols_resolve(struct symbols *symbols, struct frame call, uint64_t modified_ns,
                              size_t *count, const char **problem);

void symbols_free(struct symbols *symbols);
