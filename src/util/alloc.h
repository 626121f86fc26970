// SPDX-License-Identifier: MIT
/* Allocation for code outside the traced program. Without memory, these say so and exit. */
#pragma once

#include "shared/base/basics.h"

#include <setjmp.h>

#define EXIT_FLYREC_FAILED 125

/* For a library, which must not exit: while a thread has this set, they jump there instead. */
extern __thread jmp_buf *out_of_memory;

void *xzalloc(size_t size);
void *xrealloc(void *memory, size_t size);
char *xstrdup(const char *string);
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);

/* Grows an array that starts as NULL and 0, and yields its new last element. */
#define APPEND(array, count) \
    ((array) = grow_array((array), (count), sizeof *(array)), &(array)[(count)++])

void *grow_array(void *array, size_t count, size_t element_size);
