// SPDX-License-Identifier: MIT
#include "util/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

__thread struct alloc_pool *current_pool;

/* The pool whose table is being enlarged. That table is not one of its blocks. */
static __thread struct alloc_pool *growing_pool;

void out_of_memory(void)
{
    struct alloc_pool *pool = current_pool ? current_pool : growing_pool;

    growing_pool = NULL;
    if (pool)
        longjmp(pool->on_failure, 1);
    fputs("flyrec: out of memory\n", stderr);
    exit(EXIT_FLYREC_FAILED);
}

/* Comes before an allocation, so that recording the new block cannot fail. */
static void reserve_record(void)
{
    if (!current_pool)
        return;
    growing_pool = current_pool;
    current_pool = NULL;
    map_reserve(&growing_pool->blocks);
    current_pool = growing_pool;
    growing_pool = NULL;
}

void alloc_set_finalizer(void *block, void (*finalize)(void *block))
{
    if (current_pool)
        map_set(&current_pool->blocks, (uintptr_t)block, (void *)finalize);
}

void alloc_pool_forget(void *block)
{
    alloc_set_finalizer(block, NULL);
}

static void no_finalizer(void *block)
{
    (void)block;
}

static void *record(void *block)
{
    if (!block)
        out_of_memory();
    alloc_set_finalizer(block, no_finalizer);
    return block;
}

void alloc_pool_discard(struct alloc_pool *pool)
{
    map_for_each (slot, &pool->blocks)
        ((void (*)(void *))slot->value)((void *)(uintptr_t)slot->key);
    map_for_each (slot, &pool->blocks)
        free((void *)(uintptr_t)slot->key);
    map_free(&pool->blocks, NULL);
}

void *xzalloc(size_t size)
{
    reserve_record();
    return record(calloc(1, max_u64(size, 1)));
}

void *xrealloc(void *memory, size_t size)
{
    volatile uintptr_t old = (uintptr_t)memory; /* volatile, or GCC warns of a use after free */

    reserve_record();

    void *moved = realloc(memory, max_u64(size, 1));

    if (moved)
        alloc_pool_forget((void *)old); /* NOLINT(clang-analyzer-unix.Malloc): only as a key */
    return record(moved);
}

char *xstrdup(const char *string)
{
    reserve_record();
    return record(strdup(string));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *string;

    reserve_record();
    return record(vasprintf(&string, format, arguments) < 0 ? NULL : string);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    char *string = xvasprintf(format, arguments);

    va_end(arguments);
    return string;
}

/* The capacity is the next power of two, so it need not be stored. */
void *grow_array(void *array, size_t count, size_t element_size)
{
    return count & (count - 1) ? array : xrealloc(array, max_u64(2 * count, 1) * element_size);
}
