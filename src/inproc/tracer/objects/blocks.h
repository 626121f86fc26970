// SPDX-License-Identifier: MIT
/* A block is a part of a buffer that a pooling allocator has handed out and declared to flyrec. */
#pragma once

#include "inproc/tracer/objects/memory.h"

extern struct ranges blocks;

static inline bool blocks_are_in_use(void)
{
    return UNLIKELY(ranges_changes(&blocks));
}

/* Finds the block that holds the address, or else the allocation that does. */
bool find_pointee(const void *address, struct range *found);

/* Gives a sub-buffer the name and the type of the block that it lies in, if there is one. */
void blocks_label(struct memory *part);

/* The type in which to show and scan `memory`, for a parameter whose type is `declared`. */
struct element element_in(const struct memory *memory, struct element declared);
