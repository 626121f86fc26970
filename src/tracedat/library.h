// SPDX-License-Identifier: MIT
/* How the functions of <flyrec/tracedat.h> fail. */
#pragma once

#include "util/alloc.h"

#include <errno.h>

extern __thread struct error library_error;

/* For a function that library_call() runs: inlined beside setjmp(), it could lose its variables. */
#define KEEP_FRAME __attribute__((noinline))

/* Sets errno and the thread's error message, and yields -1. */
#define library_fail(number, ...) (error_set(&library_error, __VA_ARGS__), errno = (number), -1)

/* The memory of one reader or writer. */
struct library_memory {
    struct alloc_pool pool;
    bool has_run_out; /* the objects in the pool may be half changed, and must not be used */
};

/* Yields the int `expression`, run with `memory`'s pool; or `otherwise` once memory has run out. */
#define library_call(memory, expression, otherwise)          \
    ({                                                       \
        int result_;                                         \
                                                             \
        current_pool = &(memory)->pool;                      \
        if ((memory)->has_run_out) {                         \
            result_ = (otherwise);                           \
        } else if (setjmp((memory)->pool.on_failure) == 0) { \
            result_ = (expression);                          \
        } else {                                             \
            (memory)->has_run_out = true;                    \
            result_ = (otherwise);                           \
        }                                                    \
        current_pool = NULL;                                 \
        result_;                                             \
    })
