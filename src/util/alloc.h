// SPDX-License-Identifier: MIT
/*
 * Allocation for code outside the traced program. These functions never return NULL: without memory
 * they print a message and exit, or abandon the thread's current pool.
 */
#pragma once

#include "util/map.h"

#include <setjmp.h>
#include <stdarg.h>

#define EXIT_FLYREC_FAILED 125

void *xzalloc(size_t size);
void *xrealloc(void *memory, size_t size);
char *xstrdup(const char *string);
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
char *xvasprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* For an allocation that has failed elsewhere, such as in zstd. */
_Noreturn void out_of_memory(void);

/* Grows an array that starts as NULL and 0, and yields its new last element. */
#define APPEND(array, count) \
    ((array) = grow_array((array), (count), sizeof *(array)), &(array)[(count)++])

void *grow_array(void *array, size_t count, size_t element_size);

/*
 * A pool lets a library, which must not exit, run this code; libpng and libjpeg do the same. While
 * a thread has a current pool, the pool records each block, and a failure jumps to `on_failure`.
 * The objects in the pool may then be half changed, so only alloc_pool_discard() may follow.
 */
struct alloc_pool {
    jmp_buf on_failure;
    struct map blocks; /* address -> finalizer */
};

extern __thread struct alloc_pool *current_pool;

/* A program with pools must call this from free(); see tracedat/library.c. */
void alloc_pool_forget(void *block);

/*
 * If the block's pool is discarded, `finalize` is called first, to release what the block owns
 * outside the pool, such as a descriptor. Without a current pool this does nothing.
 */
void alloc_set_finalizer(void *block, void (*finalize)(void *block));

/* Frees the pool and the blocks that are left in it. It must not be the current pool. */
void alloc_pool_discard(struct alloc_pool *pool);
