// SPDX-License-Identifier: MIT
/*
 * The Python frames of this thread, read without the GIL. That is safe because a thread's frames,
 * and the code objects that they hold, stand still while the thread is inside a call of C.
 */
#pragma once

#include "shared/base/basics.h"

#define PYTHON_MAX_FRAMES 1024

struct python_frame {
    const void *function, *file; /* objects of type str, valid until the call returns to Python */
    uint32_t line;
    uint64_t key;             /* a hash of those three */
    const void *native_place; /* in the native frame of the interpreter that runs it */
};

/*
 * Unless an interpreter is known, looks for one in a loaded module: in the program, which is "", or
 * in a libpython. If flyrec cannot read the one that it finds, an event says so.
 */
void python_look_in(const char *module);

/* Whether the module is the executable or the library of an interpreter that flyrec reads. */
bool python_is_interpreter(const char *path);

/* A hash of the thread's frames and of the instruction in each; 0 if there are none. */
uint64_t python_stack_key(void);

/* Fills in up to PYTHON_MAX_FRAMES, the innermost first, and returns how many. */
size_t python_list_frames(struct python_frame *frames);

/* Writes a str as UTF-8, cut to fit. The bytes of a path that were not UTF-8 are given back. */
void python_copy_string(const void *string, char *text, size_t size);
