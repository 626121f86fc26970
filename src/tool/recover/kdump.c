// SPDX-License-Identifier: MIT
#include "tool/recover/kdump.h"

#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <libkdumpfile/kdumpfile.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define BATCH_BYTES (256u << 10) /* a multiple of any size of page */
#define LAYOUT_OFFSET 424
#define STATUS_INCOMPLETE 8 /* makedumpfile ran out of room */
#define BAD_HEADERS "it is a kdump file whose headers are truncated or damaged"

/*
 * libkdumpfile searches its whole cache for each page, and no page is read twice here. It may hold
 * four pages itself.
 */
#define CACHED_PAGES 16

/* The child sends a struct error, empty if all is well, and then the pages. */
struct kdump {
    pid_t child; /* 0 once it has ended */
    int pipe;
    bool is_damaged;
};

/* Part of a 64-bit machine's header, as stored in the file. */
struct kdump_layout {
    uint32_t status, block_bytes, sub_header_blocks, bitmap_blocks;
};

/* As stored in the file: one for each page, after the bitmaps. */
struct kdump_page_descriptor {
    uint64_t offset;
    uint32_t size, flags;
    uint64_t page_flags;
};

struct kdump_library {
    int fd;
    uint64_t file_bytes;
    kdump_ctx_t *context;
    kdump_attr_t present;
    kdump_num_t page_bytes;
};

bool kdump_is_compressed(const char *start)
{
    return memcmp(start, "KDUMP   ", 8) == 0;
}

static bool open_library(struct kdump_library *library, int fd, struct error *error)
{
    kdump_ctx_t *context = library->context = kdump_new();
    struct stat status;

    if (!context || fstat(fd, &status) != 0)
        return fail(error, "%s", strerror(errno));
    library->fd = fd;
    library->file_bytes = (uint64_t)status.st_size;
    /* A mapping would raise SIGBUS where the file was cut short. */
    if (kdump_set_number_attr(context, KDUMP_ATTR_FILE_MMAP_POLICY, KDUMP_MMAP_NEVER) ||
        kdump_set_number_attr(context, "cache.size", CACHED_PAGES) || kdump_open_fd(context, fd) ||
        kdump_get_number_attr(context, KDUMP_ATTR_PAGE_SIZE, &library->page_bytes) ||
        kdump_get_attr(context, KDUMP_ATTR_FILE_PAGEMAP, &library->present))
        return fail(error, BAD_HEADERS ": %s", kdump_get_err(context));
    return (library->page_bytes && BATCH_BYTES % library->page_bytes == 0) ||
           fail(error, BAD_HEADERS);
}

static bool is_blank(const char *page, size_t size)
{
    return !page[0] && memcmp(page, page + 1, size - 1) == 0;
}

/* The library reads zeros past the end of the file, and does not say so. */
static bool is_whole(const struct kdump_library *library, uint64_t pages)
{
    static struct kdump_page_descriptor descriptors[4096];
    struct kdump_layout layout;

    if (!read_all_at(library->fd, &layout, sizeof layout, LAYOUT_OFFSET))
        return false;

    uint64_t offset = (1ull + layout.sub_header_blocks + layout.bitmap_blocks) * layout.block_bytes;

    if (offset > library->file_bytes || (layout.status & STATUS_INCOMPLETE))
        return false;
    for (size_t count; pages; pages -= count, offset += sizeof descriptors) {
        count = min_u64(pages, COUNT_OF(descriptors));
        if (!read_all_at(library->fd, descriptors, count * sizeof *descriptors, offset))
            return false;
        for (size_t i = 0; i < count; i++)
            if (descriptors[i].offset + descriptors[i].size > library->file_bytes)
                return false;
    }
    return true;
}

/* Returns whether all could be read. */
static bool send_pages(const struct kdump_library *library, int pipe)
{
    static char batch[BATCH_BYTES];
    uint64_t most = library->file_bytes / sizeof(struct kdump_page_descriptor), pages = 0,
             unread = 0;
    size_t held = 0;

    for (kdump_addr_t frame = 0;
         pages < most && kdump_bmp_find_set(library->present.val.bitmap, &frame) == KDUMP_OK;
         frame++, pages++) {
        size_t size = library->page_bytes;

        if (kdump_read(library->context, KDUMP_MACHPHYSADDR, frame * size, batch + held, &size))
            unread++;
        else if (!is_blank(batch + held, size))
            held += size;
        if (held == BATCH_BYTES && !write_all(pipe, batch, held))
            return false;
        held %= BATCH_BYTES;
    }
    return write_all(pipe, batch, held) && !unread && is_whole(library, pages);
}

static _Noreturn void be_the_child(int fd, int pipe)
{
    struct kdump_library library = {0};
    struct error error = {0};

    prctl(PR_SET_DUMPABLE, 0);

    bool is_open = open_library(&library, fd, &error);

    _exit(!(write_all(pipe, &error, sizeof error) && is_open && send_pages(&library, pipe)));
}

struct kdump *kdump_open(int fd, struct error *error)
{
    struct kdump *dump = xzalloc(sizeof *dump);
    int ends[2] = {-1, -1};

    /* If SIGCHLD was inherited as ignored, the child's status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    dump->child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (dump->child == 0) {
        close(ends[0]);
        be_the_child(fd, ends[1]);
    }
    if (dump->child < 0)
        error_set(error, "cannot start a process: %s", strerror(errno));
    close(ends[1]);
    dump->pipe = ends[0];
    if (dump->child > 0 && kdump_read_pages(dump, error->message, sizeof *error) != sizeof *error)
        error_set(error, BAD_HEADERS);
    if (!error->message[0])
        return dump;
    kdump_close(dump);
    return NULL;
}

static void reap(struct kdump *dump)
{
    int status = 0;

    while (waitpid(dump->child, &status, 0) < 0 && errno == EINTR)
        continue;
    dump->child = 0;
    dump->is_damaged = status != 0;
}

size_t kdump_read_pages(struct kdump *dump, char *buffer, size_t size)
{
    size_t done = dump->child ? read_up_to(dump->pipe, buffer, size) : 0;

    if (done < size && dump->child)
        reap(dump);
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
    close(dump->pipe);
    if (dump->child > 0)
        reap(dump);
    free(dump);
}
