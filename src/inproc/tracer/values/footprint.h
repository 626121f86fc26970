// SPDX-License-Identifier: MIT
/* A launch's footprint is the memory that it can access: its arguments, and indirect pointers. */
#pragma once
#include "inproc/tracer/objects/kernel.h"

struct footprint_region {
    struct memory
        memory;     /* a copy; for a pointer argument, its block, allocation or part of that */
    uint64_t start; /* the offset in `memory` that the argument points to */
    /* If it seems to be one of several arrays in an allocation, the likely one; or else all zero.
     */
    struct extent array;
    uint64_t end;      /* if not 0, what lies beyond is left to another region's scan */
    uint64_t unhashed; /* so many bytes at the start of `memory` are there only for the scan */
    bool is_too_large; /* to be read */
    uint32_t argument; /* for an indirect pointer, an index past the last parameter */
    bool writable;
    struct parameter parameter; /* with the type that applies to this memory */
    void *staging[2]; /* in a command buffer: its copies from before and after the launch */
};

#define FOOTPRINT_INTEGERS 16

struct footprint {
    size_t size; /* of its block */
    const struct signature *signature;
    uint32_t build;
    bool reaches_host, shares_with_host;
    size_t count;
    const char *unsupported, *doubt; /* see tool/cases/capture/case.h */
    /* The first integer arguments, which are likely to decide what part of it is accessed. */
    int64_t integers[FOOTPRINT_INTEGERS];
    size_t integer_count;
    struct footprint_region regions[];
};

/* One block on the heap; NULL without memory. */
struct footprint *footprint_of(const struct kernel *kernel);

/* Like free(), but keeps the block for reuse. Not for a copy of it. */
void footprint_free(struct footprint *footprint);

/* Like footprint_of(), with only the arguments themselves, and room for `room` more regions. */
struct footprint *footprint_of_arguments(const struct kernel *kernel, size_t room);

/* Adds memory that a pointer leads to. `index` tells it from the launch's other such pointers. */
void footprint_add_indirect(struct footprint *footprint, const struct memory *memory,
                            uint64_t start, size_t index);

/*
 * Whether the bytes before the region's pointer are its margin. A kernel may write there with a
 * negative index, and that is put down to its lowest writable pointer into the allocation.
 */
bool footprint_has_margin(const struct footprint *footprint, const struct footprint_region *region);

/* Notes that the queue uses the allocation. Commands of several may change it at the same time. */
void allocation_note_queue(struct memory *whole, int64_t queue, bool is_out_of_order);

/* Whether the host can write the kernel's memory while it runs; see hidden_dependencies.h. */
bool kernel_shares_with_host(const struct kernel *kernel);

/* For a launch that is not inspected: marks all its writable memory as perhaps written. */
void kernel_assume_written(const struct kernel *kernel);
void footprint_assume_written(const struct footprint *footprint);
