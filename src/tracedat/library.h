// SPDX-License-Identifier: MIT
/* How the functions of <flyrec/tracedat.h> fail. */
#pragma once

#include "util/alloc.h"

#include <errno.h>

extern __thread struct error library_error;

/* For what is called beside setjmp(), which would leave its variables in doubt. */
#define KEEP_FRAME __attribute__((noinline))

/* Sets errno and the error, and is -1. */
#define library_fail(number, ...) (error_set(&library_error, __VA_ARGS__), errno = (number), -1)

/*
 * Yields the expression, or `otherwise` if memory ran out on the way. What was being changed then
 * is in no known state, so `otherwise` must see to it that it is not used again, nor freed.
 */
#define unless_out_of_memory(expression, otherwise) \
    ({                                              \
        jmp_buf escape_;                            \
        __typeof__(expression) result_;             \
                                                    \
        out_of_memory = &escape_;                   \
        if (setjmp(escape_) == 0)                   \
            result_ = (expression);                 \
        else                                        \
            result_ = (otherwise);                  \
        out_of_memory = NULL;                       \
        result_;                                    \
    })
