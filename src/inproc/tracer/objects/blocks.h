// SPDX-License-Identifier: MIT
/* The blocks that a pooling allocator has declared inside its buffers. Each is a part of one. */
#pragma once

#include "inproc/tracer/objects/memory.h"

extern struct ranges blocks;

static inline bool blocks_are_in_use(void)
{
    return UNLIKELY(ranges_changes(&blocks));
}

/* The block that holds the address, or else the allocation. */
bool find_pointee(const void *address, struct range *found);

/* Gives a sub-buffer the name and the type of the block that it lies in, if there is one. */
void blocks_label(struct memory *part);

/* What memory is shown and scanned as, for a parameter that is `declared` so. */
struct element element_in(const struct memory *memory, struct element declared);
