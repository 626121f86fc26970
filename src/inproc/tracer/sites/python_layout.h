// SPDX-License-Identifier: MIT
/*
 * Where CPython keeps what flyrec reads. None of this is a public interface. The offsets are those
 * of the headers in Include/internal and Include/cpython, for 64-bit builds with the GIL.
 */
#pragma once

#include "shared/base/basics.h"

/* The same in every version that flyrec reads. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16, /* of a str or a bytes */
    OBJECT_HASH = 24,   /* of those; -1 until it has been computed */
    STRING_STATE = 32,
    BYTES_DATA = 32,
    TYPE_HASH_FUNCTION = 120,
};

enum python_offset {
    RUNTIME_FINALIZER, /* the state of the thread that is shutting Python down, or NULL */
    THREAD_FRAME,      /* the innermost frame; in 3.11 and 3.12 that is a member of the C frame */
    FRAME_PREVIOUS,
    FRAME_CODE,
    FRAME_INSTRUCTION, /* a pointer; in 3.10 an index */
    FRAME_ENTRY_MARK,  /* in 3.11 `is_entry`, and later `owner` */
    CODE_FILE,
    CODE_NAME,
    CODE_LINES,
    CODE_FIRST_LINE,
    CODE_INSTRUCTIONS,
    STRING_ASCII_DATA,
    PYTHON_OFFSETS,
};

struct python_layout {
    unsigned minor;
    uint32_t at[PYTHON_OFFSETS];
    /* Until 3.12, each native call of the interpreter has a "C frame" among its local variables. */
    uint32_t thread_c_frame, c_frame_previous;
    uint32_t string_extra_bytes; /* in the header of a str that is not ASCII */
};

/*
 * Fills `layout` for a version, as Py_GetVersion() gives it. `runtime` is _PyRuntime, and `type`
 * is PyType_Type. Returns false if flyrec cannot read that build.
 */
bool python_find_layout(struct python_layout *layout, const char *version, const void *runtime,
                        const void *type);
