// SPDX-License-Identifier: MIT
#include "tool/convert/import/temp_file.h"

#include "util/io.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define BUFFER_BYTES (256u << 10)

void temp_file_start(struct temp_file *file, const char *beside)
{
    *file = (struct temp_file){.fd = open_scratch_beside(beside)};
    file->problem = file->fd < 0 ? errno : 0;
}

static void flush(struct temp_file *file)
{
    if (!file->problem && !write_all(file->fd, file->pending.data, file->pending.length))
        file->problem = errno;
    file->size += file->pending.length;
    file->pending.length = 0;
}

void temp_file_flush(struct temp_file *file)
{
    if (file->pending.length >= BUFFER_BYTES)
        flush(file);
}

bool temp_file_map(struct temp_file *file, struct error *error)
{
    text_add_char(&file->pending, '\0');
    flush(file);

    void *data = file->problem
                     ? MAP_FAILED
                     : mmap(NULL, file->size, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd, 0);

    file->size--;
    file->data = data == MAP_FAILED ? NULL : data;
    return file->data || fail(error, "cannot keep a scratch file beside the output: %s",
                              strerror(file->problem ? file->problem : errno));
}

void temp_file_free(struct temp_file *file)
{
    if (file->data)
        munmap(file->data, file->size + 1);
    if (file->fd >= 0)
        close(file->fd);
    text_free(&file->pending);
    *file = (struct temp_file){.fd = -1};
}
