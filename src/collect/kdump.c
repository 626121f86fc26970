// SPDX-License-Identifier: MIT
#include "collect/kdump.h"

#include "util/alloc.h"
#include "util/io.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <libkdumpfile/kdumpfile.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FLAT_HEADER_BYTES 4096
#define COPY_BYTES (1u << 20)
#define MAX_PAGE_BYTES (256u << 10)
#define MAX_FILE_BYTES (1ull << 46)
#define DESCRIPTOR_BYTES 24 /* that each page has in the file, at the least */

struct kdump {
    kdump_ctx_t *library;
    kdump_bmp_t *present;
    kdump_addr_t frame; /* the next to look at */
    uint64_t pages_left;
    char *page;
    size_t page_bytes, unread;
    bool is_damaged;
};

bool kdump_is_compressed(const char *start)
{
    return memcmp(start, "KDUMP   ", 8) == 0;
}

bool kdump_is_flattened(const char *start)
{
    return memcmp(start, "makedumpfile", sizeof "makedumpfile") == 0;
}

struct copier {
    kdump_source *source;
    void *context;
    char *buffer;
    int fd;
    bool has_failed; /* to write */
};

/* Returns whether there were so many bytes. */
static bool copy(struct copier *copier, uint64_t offset, uint64_t size)
{
    for (size_t got; size && !copier->has_failed; offset += got, size -= got) {
        got = copier->source(copier->context, copier->buffer, min_u64(size, COPY_BYTES));
        if (!got)
            break;
        copier->has_failed = !write_all_at(copier->fd, copier->buffer, got, offset);
    }
    return !size && !copier->has_failed;
}

/* Each piece has its offset and size ahead of it. Returns whether the mark of the end came. */
static bool unflatten(struct copier *copier)
{
    uint64_t piece[2];

    while (copier->source(copier->context, (char *)piece, sizeof piece) == sizeof piece) {
        uint64_t offset = be64toh(piece[0]), size = be64toh(piece[1]);

        if (offset > MAX_FILE_BYTES || size > MAX_FILE_BYTES || !copy(copier, offset, size))
            return offset == UINT64_MAX;
    }
    return false;
}

int kdump_make_file(kdump_source *source, void *context, bool *is_cut, struct error *error)
{
    const char *given = getenv("TMPDIR"), *folder = given && *given ? given : "/var/tmp";
    char *path = xasprintf("%s/flyrec-XXXXXX", folder);
    struct copier copier = {source, context, xzalloc(COPY_BYTES), mkostemp(path, O_CLOEXEC)};
    size_t head = source(context, copier.buffer, FLAT_HEADER_BYTES);

    copier.has_failed = copier.fd < 0 || unlink(path) != 0;
    if (!copier.has_failed && kdump_is_flattened(copier.buffer)) {
        *is_cut = !unflatten(&copier);
    } else if (!copier.has_failed) {
        copier.has_failed = !write_all_at(copier.fd, copier.buffer, head, 0);
        copy(&copier, head, UINT64_MAX);
    }
    if (copier.has_failed) {
        error_set(error, "it must be copied to %s first, which failed: %s; set TMPDIR to another",
                  folder, strerror(errno));
        if (copier.fd >= 0)
            close(copier.fd);
    }
    free(copier.buffer);
    free(path);
    return copier.has_failed ? -1 : copier.fd;
}

struct kdump *kdump_open(int fd, struct error *error)
{
    struct kdump *dump = xzalloc(sizeof *dump);
    kdump_attr_t present = {.type = KDUMP_BITMAP};
    kdump_num_t page_bytes = 0;
    struct stat status = {0};

    dump->library = kdump_new();
    /* A mapping would raise SIGBUS where the file was cut short. */
    if (!dump->library || fstat(fd, &status) != 0 ||
        kdump_set_number_attr(dump->library, KDUMP_ATTR_FILE_MMAP_POLICY, KDUMP_MMAP_NEVER) ||
        kdump_open_fd(dump->library, fd) ||
        kdump_get_number_attr(dump->library, KDUMP_ATTR_PAGE_SIZE, &page_bytes) ||
        kdump_get_attr(dump->library, KDUMP_ATTR_FILE_PAGEMAP, &present) ||
        present.type != KDUMP_BITMAP || !page_bytes || page_bytes > MAX_PAGE_BYTES) {
        const char *cause = dump->library ? kdump_get_err(dump->library) : NULL;

        error_set(error, "it is a kdump file whose headers are truncated or damaged%s%s",
                  cause ? ": " : "", cause ? cause : "");
        kdump_close(dump);
        return NULL;
    }
    dump->present = present.val.bitmap;
    dump->page_bytes = page_bytes;
    dump->page = xzalloc(page_bytes);
    dump->pages_left = (uint64_t)status.st_size / DESCRIPTOR_BYTES;
    return dump;
}

static bool read_page(struct kdump *dump)
{
    while (kdump_bmp_find_set(dump->present, &dump->frame) == KDUMP_OK) {
        size_t size = dump->page_bytes;

        if (!dump->pages_left) {
            dump->is_damaged = true;
            return false;
        }
        dump->pages_left--;
        if (kdump_read(dump->library, KDUMP_MACHPHYSADDR, dump->frame++ * dump->page_bytes,
                       dump->page, &size) == KDUMP_OK) {
            dump->unread = size;
            return true;
        }
        dump->is_damaged = true;
    }
    return false;
}

size_t kdump_read_pages(struct kdump *dump, char *buffer, size_t size)
{
    size_t done = 0;

    while (done < size && (dump->unread || read_page(dump))) {
        size_t part = min_u64(dump->unread, size - done);

        memcpy(buffer + done, dump->page + dump->page_bytes - dump->unread, part);
        dump->unread -= part;
        done += part;
    }
    return done;
}

bool kdump_is_damaged(const struct kdump *dump)
{
    return dump->is_damaged;
}

void kdump_close(struct kdump *dump)
{
    if (!dump)
        return;
    if (dump->library)
        kdump_free(dump->library);
    free(dump->page);
    free(dump);
}
