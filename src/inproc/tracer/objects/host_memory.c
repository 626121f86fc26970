// SPDX-License-Identifier: MIT
#include "inproc/tracer/objects/host_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

bool host_memory_is_readable(struct span memory)
{
    size_t into_page = (uintptr_t)memory.data % (size_t)getpagesize();
    char *page = (char *)memory.data - into_page;

    /* Linux before 5.14 lacks this advice, and can tell only whether the pages are mapped. */
    if (madvise(page, 0, MADV_POPULATE_READ) != 0)
        return msync(page, into_page + memory.size, MS_ASYNC) == 0;
    return madvise(page, into_page + memory.size, MADV_POPULATE_READ) == 0;
}
