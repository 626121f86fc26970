// SPDX-License-Identifier: MIT
#include "collect/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define ZSTD_START "\x28\xb5\x2f\xfd"
#define PACKED_BYTES (128u << 10)

static size_t read_stored(struct input *input, char *buffer, size_t size)
{
    size_t done = 0;

    while (done < size && !input->problem) {
        ssize_t count = read(input->fd, buffer + done, size - done);

        if (count == 0)
            break;
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            input->problem = errno;
    }
    input->offset += done;
    return done;
}

bool input_open(struct input *input, const char *path, struct error *error)
{
    struct stat status;
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0 || fstat(fd, &status) != 0)
        return fail(error, "cannot open %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode) || S_ISCHR(status.st_mode)) {
        close(fd);
        return fail(error, "cannot read %s: it is %s", path,
                    S_ISDIR(status.st_mode) ? "a directory" : "a device, not a file");
    }
    *input = (struct input){path, fd, S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0};
    text_add_bytes(&input->packed, input->start,
                   read_stored(input, input->start, sizeof input->start));
    if (memcmp(input->start, ZSTD_START, strlen(ZSTD_START)) == 0)
        input->decompressor = ZSTD_createDCtx();
    return true;
}

static size_t read_packed(struct input *input, char *buffer, size_t size)
{
    ZSTD_outBuffer out = {buffer, size, 0};

    while (out.pos < size && !input->problem) {
        ZSTD_inBuffer in = {input->packed.data, input->packed.length, input->packed_used};

        if (ZSTD_isError(ZSTD_decompressStream(input->decompressor, &out, &in)))
            input->problem = EBADMSG;
        input->packed_used = in.pos;
        if (in.pos < in.size || out.pos == size)
            continue;
        input->packed.length = input->packed_used = 0;

        size_t count = read_stored(input, text_extend(&input->packed, PACKED_BYTES), PACKED_BYTES);

        input->packed.length = count;
        if (!count)
            break;
    }
    return out.pos;
}

static void skip_hole(struct input *input, size_t max_hole)
{
    off_t data = lseek(input->fd, (off_t)input->offset, SEEK_DATA);

    if (data < 0 && errno == ENXIO)
        data = lseek(input->fd, 0, SEEK_END);
    /* Zeros on both sides may belong to what is next to them. */
    if (data > 0 && (uint64_t)data > input->offset + max_hole)
        input->offset = (uint64_t)data - max_hole;
    lseek(input->fd, (off_t)input->offset, SEEK_SET);
}

size_t input_read(struct input *input, char *buffer, size_t size, size_t max_hole)
{
    size_t early = min_u64(input->packed.length, size);

    if (input->decompressor)
        return read_packed(input, buffer, size);
    if (early)
        memcpy(buffer, input->packed.data, early);
    input->packed.length = 0;
    if (input->seekable && !early)
        skip_hole(input, max_hole);
    return early + read_stored(input, buffer + early, size - early);
}

void input_close(struct input *input)
{
    close(input->fd);
    ZSTD_freeDCtx(input->decompressor);
    text_free(&input->packed);
}
