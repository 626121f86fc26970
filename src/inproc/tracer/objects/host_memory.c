// SPDX-License-Identifier: MIT
#include "inproc/tracer/objects/host_memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "shared/base/xxh3.h"

#define PIECE_BYTES (64u << 10)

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

/* By its number, since a sanitizer would judge the function's arguments as the program's own. */
static enum host_read copy_safely(void *to, const void *from, size_t size)
{
    struct iovec target = {.iov_base = to, .iov_len = size};
    struct iovec source = {.iov_base = (void *)from, .iov_len = size};
    long copied = syscall(SYS_process_vm_readv, getpid(), &target, 1UL, &source, 1UL, 0UL);

    return copied == (long)size             ? HOST_READ_DONE
           : copied >= 0 || errno == EFAULT ? HOST_READ_UNMAPPED
                                            : HOST_READ_REFUSED;
}

enum host_read host_memory_hash(struct span memory, uint64_t *hash)
{
    int saved_errno = errno;
    void *piece = malloc(min_u64(memory.size, PIECE_BYTES) + 1);
    enum host_read outcome = piece ? HOST_READ_DONE : HOST_READ_REFUSED;
    XXH3_state_t state;

    XXH3_64bits_reset(&state);
    for (size_t at = 0; at < memory.size && outcome == HOST_READ_DONE; at += PIECE_BYTES) {
        size_t size = min_u64(memory.size - at, PIECE_BYTES);

        outcome = copy_safely(piece, (const char *)memory.data + at, size);
        if (outcome == HOST_READ_DONE)
            XXH3_64bits_update(&state, piece, size);
    }
    *hash = XXH3_64bits_digest(&state);
    free(piece);
    errno = saved_errno;
    return outcome;
}
