// SPDX-License-Identifier: MIT
/* This thread's native stack, from libgcc's unwinder. */
#pragma once

#include "shared/base/basics.h"

#define NATIVE_MAX_FRAMES 256

/* A word on the stack that holds a return address. On arm64 the value may be signed. */
struct stack_slot {
    const uintptr_t *place;
    uintptr_t value;
};

/* The innermost frame is first. */
struct native_stack {
    const void *return_address; /* into the program, from its call of the API */
    size_t count;
    size_t own_count; /* the frames before that return address; all, if it was not found */
    struct stack_slot slots[NATIVE_MAX_FRAMES];
    const void *addresses[NATIVE_MAX_FRAMES];
};

/*
 * Returns the frames above the address `frame`, on the heap; NULL without memory. They end at code
 * that has no unwind table, such as a JIT compiler's, and at a signal handler.
 */
struct native_stack *native_stack_unwind(const void *frame, const void *return_address);
