// SPDX-License-Identifier: MIT
#include "util/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

__thread jmp_buf *out_of_memory;

static void *or_exit(void *memory)
{
    if (!memory && out_of_memory)
        longjmp(*out_of_memory, 1);
    if (!memory) {
        fputs("flyrec: out of memory\n", stderr);
        exit(EXIT_FLYREC_FAILED);
    }
    return memory;
}

void *xzalloc(size_t size)
{
    return or_exit(calloc(1, max_u64(size, 1)));
}

void *xrealloc(void *memory, size_t size)
{
    return or_exit(realloc(memory, max_u64(size, 1)));
}

char *xstrdup(const char *string)
{
    return or_exit(strdup(string));
}

char *xasprintf(const char *format, ...)
{
    char *string = NULL;
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&string, format, arguments) < 0)
        string = NULL;
    va_end(arguments);
    return or_exit(string);
}

/* The capacity is the next power of two, so it need not be stored. */
void *grow_array(void *array, size_t count, size_t element_size)
{
    return count & (count - 1) ? array : xrealloc(array, max_u64(2 * count, 1) * element_size);
}
