// SPDX-License-Identifier: MIT
#include "tool/convert/import/scratch.h"

#include "util/io.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define BUFFER_BYTES (256u << 10)

void scratch_start(struct scratch *scratch, const char *beside)
{
    *scratch = (struct scratch){open_scratch_beside(beside)};
    scratch->problem = scratch->fd < 0 ? errno : 0;
}

static void flush(struct scratch *scratch)
{
    if (!scratch->problem &&
        !write_all(scratch->fd, scratch->pending.data, scratch->pending.length))
        scratch->problem = errno;
    scratch->size += scratch->pending.length;
    scratch->pending.length = 0;
}

void scratch_pause(struct scratch *scratch)
{
    if (scratch->pending.length >= BUFFER_BYTES)
        flush(scratch);
}

bool scratch_map(struct scratch *scratch, struct error *error)
{
    text_add_char(&scratch->pending, '\0');
    flush(scratch);

    void *data = scratch->problem ? MAP_FAILED
                                  : mmap(NULL, scratch->size, PROT_READ | PROT_WRITE, MAP_SHARED,
                                         scratch->fd, 0);

    scratch->size--;
    scratch->data = data == MAP_FAILED ? NULL : data;
    return scratch->data || fail(error, "cannot keep a scratch file beside the output: %s",
                                 strerror(scratch->problem ? scratch->problem : errno));
}

void scratch_free(struct scratch *scratch)
{
    if (scratch->data)
        munmap(scratch->data, scratch->size + 1);
    if (scratch->fd >= 0)
        close(scratch->fd);
    text_free(&scratch->pending);
    *scratch = (struct scratch){-1};
}
