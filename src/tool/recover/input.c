// SPDX-License-Identifier: MIT
#include "tool/recover/input.h"

#include "tool/recover/flattened.h"
#include "tool/recover/kdump.h"
#include "util/io.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define ZSTD_START "\x28\xb5\x2f\xfd"
#define PACKED_BYTES (128u << 10)

static size_t read_stored(struct input *input, char *buffer, size_t size)
{
    size_t done = input->problem ? 0 : read_up_to(input->fd, buffer, size);

    if (done < size && !input->problem)
        input->problem = errno;
    input->offset += done;
    return done;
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
    /* Keep `max_hole` zeros, which may be part of the data next to the hole. */
    if (data > 0 && (uint64_t)data > input->offset + max_hole)
        input->offset = (uint64_t)data - max_hole;
    lseek(input->fd, (off_t)input->offset, SEEK_SET);
}

static size_t read_plain(struct input *input, char *buffer, size_t size, size_t max_hole)
{
    size_t early = min_u64(input->ahead_bytes, size);

    memcpy(buffer, input->ahead, early);
    input->ahead_bytes -= early;
    memmove(input->ahead, input->ahead + early, input->ahead_bytes);
    if (input->decompressor)
        return early + read_packed(input, buffer + early, size - early);
    if (input->seekable && !early && max_hole != SIZE_MAX)
        skip_hole(input, max_hole);
    return early + read_stored(input, buffer + early, size - early);
}

static size_t read_every_byte(void *input, char *buffer, size_t size)
{
    return read_plain(input, buffer, size, SIZE_MAX);
}

static void begin(struct input *input)
{
    size_t count = read_stored(input, input->start, sizeof input->start);

    if (memcmp(input->start, ZSTD_START, strlen(ZSTD_START)) == 0) {
        input->decompressor = ZSTD_createDCtx();
        text_add_bytes(&input->packed, input->start, count);
        input->ahead_bytes = read_packed(input, input->ahead, sizeof input->ahead);
    } else {
        memcpy(input->ahead, input->start, input->ahead_bytes = count);
    }
}

/* Switches the input to a temporary plain file that holds the same dump. */
static bool make_file(struct input *input, struct error *error)
{
    int fd = make_plain_file(read_every_byte, input, &input->is_cut, error);
    struct input plain = {.path = input->path,
                          .fd = fd,
                          .seekable = true,
                          .problem = input->problem,
                          .is_cut = input->is_cut};

    if (fd < 0)
        return false;
    input_close(input);
    *input = plain;
    input->problem = 0;
    begin(input);
    input->problem = plain.problem;
    return true;
}

static bool open_if_kdump(struct input *input, struct error *error)
{
    bool can_seek = input->seekable && !input->decompressor;

    if ((is_flattened(input->ahead) || (kdump_is_compressed(input->ahead) && !can_seek)) &&
        !make_file(input, error))
        return false;
    return !kdump_is_compressed(input->ahead) || (input->kdump = kdump_open(input->fd, error));
}

bool input_open(struct input *input, const char *path, struct error *error)
{
    struct stat status;
    struct error cause;
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0 || fstat(fd, &status) != 0)
        return fail(error, "cannot open %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode) || S_ISCHR(status.st_mode)) {
        close(fd);
        return fail(error, "cannot read %s: it is %s", path,
                    S_ISDIR(status.st_mode) ? "a directory" : "a device, not a file");
    }
    *input = (struct input){
        .path = path, .fd = fd, .seekable = S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0};
    begin(input);
    if (open_if_kdump(input, &cause))
        return true;
    input_close(input);
    return fail(error, "cannot read %s: %s", path, cause.message);
}

/* The end of the last segment that a core file's first bytes describe; 0 for any other file. */
static uint64_t end_of_core(const char *start, size_t size)
{
    Elf64_Ehdr file;
    Elf64_Phdr segment;
    uint64_t end = 0;

    if (size < sizeof file || memcmp(start, ELFMAG, SELFMAG) != 0)
        return 0;
    memcpy(&file, start, sizeof file);
    if (file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_type != ET_CORE || file.e_phoff > size)
        return 0;
    for (size_t i = 0; i < file.e_phnum && file.e_phnum != PN_XNUM; i++) {
        if (file.e_phoff + (i + 1) * sizeof segment > size)
            return max_u64(end, file.e_phoff + file.e_phnum * sizeof segment);
        memcpy(&segment, start + file.e_phoff + i * sizeof segment, sizeof segment);
        end = max_u64(end, segment.p_filesz ? segment.p_offset + segment.p_filesz : 0);
    }
    return end;
}

size_t input_read(struct input *input, char *buffer, size_t size, size_t max_hole)
{
    if (input->kdump)
        return kdump_read_pages(input->kdump, buffer, size);

    bool is_first = input->ahead_bytes;
    size_t count = read_plain(input, buffer, size, max_hole);

    if (is_first)
        input->promised = end_of_core(buffer, count);
    input->yielded += count;
    return count;
}

bool input_is_truncated(const struct input *input)
{
    return input->is_cut || (input->kdump && kdump_is_damaged(input->kdump)) ||
           input->promised > (input->decompressor ? input->yielded : input->offset);
}

void input_close(struct input *input)
{
    kdump_close(input->kdump);
    close(input->fd);
    ZSTD_freeDCtx(input->decompressor);
    text_free(&input->packed);
}
