// SPDX-License-Identifier: MIT
/*
 * An arena's file, with its device buffers and its spool. It is nearly all zeros, so an input has
 * its size, a count of blocks, those blocks, and then the spool.
 */
#include "fuzz.h"

#include "util/io.h"

#include <fcntl.h>
#include <unistd.h>

#define MAX_ARENA_BYTES (32u << 20)

struct block {
    uint32_t offset;
    uint8_t bytes[256];
};

static bool take(struct span *input, void *to, size_t size)
{
    if (input->size < size)
        return false;
    memcpy(to, input->data, size);
    *input = (struct span){(const char *)input->data + size, input->size - size};
    return true;
}

static void run(struct span input)
{
    uint32_t bytes, count;
    struct block block;

    if (!take(&input, &bytes, sizeof bytes) || !take(&input, &count, sizeof count))
        return;

    int fd = open("arena", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    for (; count && take(&input, &block, sizeof block); count--)
        REQUIRE(write_all_at(fd, block.bytes, sizeof block.bytes, block.offset % MAX_ARENA_BYTES));
    REQUIRE(ftruncate(fd, bytes % MAX_ARENA_BYTES) == 0);
    close(fd);
    put_file("spool", input);
    FLYREC(list, "./arena");
    recover_and_report("./arena");
}

const struct fuzz_target arena_target = {"arena", run, .has_offsets = true};
