// SPDX-License-Identifier: MIT
/* This thread's native stack, from libgcc's unwinder. */
#pragma once

#include "shared/base/basics.h"

#define NATIVE_MAX_FRAMES 256

/* A word on the stack, and what it holds. */
struct stack_slot {
    const uintptr_t *place;
    uintptr_t value;
};

struct native_frame {
    const void *address; /* that its callee returns to */
    const void *bottom;  /* its lowest address on the stack */
};

/* In both arrays, the innermost comes first. */
struct native_stack {
    const void *return_address; /* into the program, from its call of the API */
    size_t count;
    size_t own_count; /* the frames before that return address; all, if it was not found */
    struct native_frame frames[NATIVE_MAX_FRAMES];

    /*
     * The words by which to recognise this stack: its return addresses, and its frame pointers,
     * which give the size of a frame that uses alloca(). Whenever the earlier ones match, the next
     * is on the stack and has the same meaning.
     */
    size_t slot_count;
    struct stack_slot slots[2 * NATIVE_MAX_FRAMES];
};

/*
 * Returns the frames above the address `frame`, on the heap; NULL without memory. They end at code
 * that has no unwind table, such as a JIT compiler's, and at a signal handler.
 */
struct native_stack *native_stack_unwind(const void *frame, const void *return_address);
