// SPDX-License-Identifier: MIT
#include "tool/recover/flattened.h"

#include "util/alloc.h"
#include "util/io.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define FLAT_HEADER_BYTES 4096
#define COPY_BYTES (1u << 20)
#define MAX_FILE_BYTES (1ull << 43)

struct dump_copier {
    byte_source *source;
    void *context;
    char *buffer;
    int fd;
    bool has_failed; /* a write has failed */
};

bool is_flattened(const char *start)
{
    return memcmp(start, "makedumpfile", sizeof "makedumpfile") == 0;
}

/* Returns whether all `size` bytes were copied. */
static bool copy(struct dump_copier *copier, uint64_t offset, uint64_t size)
{
    for (size_t got; size && !copier->has_failed; offset += got, size -= got) {
        got = copier->source(copier->context, copier->buffer, min_u64(size, COPY_BYTES));
        if (!got)
            break;
        copier->has_failed = !write_all_at(copier->fd, copier->buffer, got, offset);
    }
    return !size && !copier->has_failed;
}

/* Each piece is preceded by its offset and size. Returns whether the end marker was reached. */
static bool unflatten(struct dump_copier *copier)
{
    uint64_t piece[2];

    while (copier->source(copier->context, (char *)piece, sizeof piece) == sizeof piece) {
        uint64_t offset = be64toh(piece[0]), size = be64toh(piece[1]);

        if (offset > MAX_FILE_BYTES || size > MAX_FILE_BYTES || !copy(copier, offset, size))
            return offset == UINT64_MAX;
    }
    return false;
}

int make_plain_file(byte_source *source, void *context, bool *is_cut, struct error *error)
{
    const char *given = getenv("TMPDIR"), *folder = given && *given ? given : "/var/tmp";
    char *path = xasprintf("%s/flyrec-XXXXXX", folder);
    struct dump_copier copier = {.source = source,
                                 .context = context,
                                 .buffer = xzalloc(COPY_BYTES),
                                 .fd = mkostemp(path, O_CLOEXEC)};
    size_t head = source(context, copier.buffer, FLAT_HEADER_BYTES);

    copier.has_failed = copier.fd < 0 || unlink(path) != 0;
    if (!copier.has_failed && is_flattened(copier.buffer)) {
        *is_cut = !unflatten(&copier);
    } else if (!copier.has_failed) {
        copier.has_failed = !write_all_at(copier.fd, copier.buffer, head, 0);
        copy(&copier, head, UINT64_MAX);
    }
    if (copier.has_failed) {
        error_set(error, "it must be copied to %s first, which failed: %s; set TMPDIR to another",
                  folder, strerror(errno));
        close_quietly(copier.fd);
    }
    free(copier.buffer);
    free(path);
    return copier.has_failed ? -1 : copier.fd;
}
