// SPDX-License-Identifier: MIT
#include "tracedat/file.h"

#include "tracedat/advice.h"
#include "tracedat/structure.h"
#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

const char *const compression_names[] = {"none", "zstd", "zlib"};

const char *tracedat_id_name(unsigned id)
{
    static const char *const names[] = {
        "options",       "date",     "cpustat",  "buffer",   "traceclock",  "uname",
        "hook",          "offset",   "cpucount", "version",  "procmaps",    "traceid",
        "time_shift",    "guest",    "tsc2nsec", "strings",  "header_info", "ftrace_events",
        "event_formats", "kallsyms", "printk",   "cmdlines", "buffer_text", "btf",
        "last_boot",     "modules"};
    static const char *const own_names[] = {"flyrec", "head_checksums", "block_checksums"};

    return id < COUNT_OF(names)                   ? names[id]
           : id - ID_FLYREC < COUNT_OF(own_names) ? own_names[id - ID_FLYREC]
                                                  : NULL;
}

void file_blame(const struct dat_file *file, uint64_t offset, struct error *error,
                const char *format, ...)
{
    char cause[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    error_set(error, "%s is damaged at offset %" PRIu64 ": %s", file->path, offset, cause);
}

void file_note(struct dat_file *file, const struct error *error)
{
    if (!file->problem.message[0] || file->problem_may_yield)
        file->problem = *error;
    file->problem_may_yield = false;
}

void file_note_provisionally(struct dat_file *file, const struct error *error)
{
    if (file->problem.message[0])
        return;
    file->problem = *error;
    file->problem_may_yield = true;
}

bool file_read(const struct dat_file *file, uint64_t offset, void *data, size_t size,
               struct error *error)
{
    if (!file_has(file, offset, size))
        return fail(error,
                    "%s is truncated: it ends after %" PRIu64
                    " bytes, without all of what begins at offset %" PRIu64,
                    file->path, file->bytes, offset);
    return read_all_at(file->fd, data, size, offset) ||
           fail(error, "cannot read %s: %s", file->path, strerror(errno));
}

/* Replaces the contents of `out`. Nothing is allocated for a range past the end of the file. */
static bool read_into(const struct dat_file *file, uint64_t offset, size_t size, struct text *out,
                      struct error *error)
{
    out->length = 0;
    return file_read(file, offset, text_extend(out, file_has(file, offset, size) ? size : 0), size,
                     error);
}

bool file_read_chunk_header(const struct dat_file *file, uint64_t offset,
                            struct chunk_header *chunk, struct error *error)
{
    uint32_t words[2] = {0};
    bool is_read = file_read(file, offset, words, sizeof words, error);

    chunk->packed = (uint32_t)load_ordered(&words[0], 4, file->big_endian);
    chunk->raw = (uint32_t)load_ordered(&words[1], 4, file->big_endian);
    return is_read;
}

static bool decompress(struct dat_file *file, char *out, size_t size)
{
    const struct text *in = &file->packed;
    uLongf inflated = size;

    if (file->compression != COMPRESSION_ZLIB)
        return ZSTD_decompressDCtx(file->decompressor, out, size, in->data, in->length) == size;

    int result = uncompress((Bytef *)out, &inflated, (Bytef *)in->data, in->length);

    if (result == Z_MEM_ERROR)
        out_of_memory();
    return result == Z_OK && inflated == size;
}

bool file_unpack(struct dat_file *file, uint64_t offset, struct chunk_header chunk, size_t limit,
                 struct text *out, struct error *error)
{
    out->length = 0;
    if (file->compression == COMPRESSION_NONE)
        return file_damaged(file, offset, error, "compressed data, in a file without compression");
    if (chunk.raw > limit || chunk.packed > ZSTD_compressBound(limit))
        return file_damaged(file, offset, error,
                            "a chunk of %u bytes would unpack to %u, and the limit is %zu",
                            chunk.packed, chunk.raw, limit);
    if (!read_into(file, offset + sizeof chunk, chunk.packed, &file->packed, error))
        return false;
    if (decompress(file, text_extend(out, chunk.raw), chunk.raw))
        return true;
    text_free(out);
    return file_damaged(file, offset, error, "a chunk does not unpack to its %u bytes", chunk.raw);
}

bool file_read_section_header(const struct dat_file *file, uint64_t offset,
                              struct section_header *header, struct error *error)
{
    char bytes[sizeof *header] = "";
    struct cursor cursor = {.at = bytes, .left = sizeof bytes, .big_endian = file->big_endian};
    bool is_read = file_read(file, offset, bytes, sizeof bytes, error);

    header->id = (uint16_t)take_integer(&cursor, 2);
    header->flags = (uint16_t)take_integer(&cursor, 2);
    header->description = (uint32_t)take_integer(&cursor, 4);
    header->size = take_integer(&cursor, 8);
    return is_read;
}

static bool is_within_limit(const struct dat_file *file, uint64_t offset, uint64_t size,
                            struct error *error)
{
    return size <= MAX_SECTION_BYTES ||
           file_damaged(file, offset, error, "a section of %" PRIu64 " bytes, and the limit is %u",
                        size, MAX_SECTION_BYTES);
}

bool file_read_section(struct dat_file *file, uint64_t offset, enum tracedat_id id,
                       struct section_header *header, struct text *body, struct error *error)
{
    uint64_t start = offset + sizeof *header;
    struct chunk_header chunk;

    if (!file_read_section_header(file, offset, header, error))
        return false;
    if (header->id != id)
        return file_damaged(file, offset, error, "section %u is where section %u (%s) should be",
                            header->id, id, tracedat_id_name(id));
    if (!is_within_limit(file, offset, header->size, error))
        return false;
    if (!(header->flags & SECTION_COMPRESSED))
        return read_into(file, start, header->size, body, error);
    return file_read_chunk_header(file, start, &chunk, error) &&
           file_unpack(file, start, chunk, MAX_SECTION_BYTES, body, error);
}

bool file_load_section(struct dat_file *file, enum tracedat_id id, struct text *body,
                       struct error *error)
{
    const struct cpu_extent *place = &file->sections[id];

    body->length = 0;
    if (!place->offset)
        return true;
    if (file->version >= 7)
        return file_read_section(file, place->offset, id, &(struct section_header){0}, body, error);
    return is_within_limit(file, place->offset, place->size, error) &&
           read_into(file, place->offset, place->size, body, error);
}

static bool take_compression(struct dat_file *file, const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(compression_names); i++) {
        if (strcmp(name, compression_names[i]) == 0) {
            file->compression = (enum compression)i;
            return true;
        }
    }
    return fail(error, "%s is compressed with '%s', at offset 18; flyrec reads zstd and zlib",
                file->path, name);
}

/* `options` gets the offset of the first options section of a version 7 file. */
static bool read_header(struct dat_file *file, uint64_t *options, struct error *error)
{
    char bytes[128];
    size_t size = min_u64(sizeof bytes, file->bytes);
    struct cursor cursor = {.at = bytes, .left = size};

    if (!file_read(file, 0, bytes, size, error))
        return false;
    if (size == 0)
        return fail(error, "%s is empty", file->path);
    if (memcmp(bytes, TRACEDAT_MAGIC, min_u64(size, strlen(TRACEDAT_MAGIC))) != 0)
        return fail(error, "%s is not a trace.dat file%s", file->path,
                    advice_on_start(bytes, size));
    take_bytes(&cursor, strlen(TRACEDAT_MAGIC));

    const char *version = take_string(&cursor), *compression = "none";
    uint64_t order = take_integer(&cursor, 1);

    file->version = strcmp(version, "6") == 0 ? 6 : strcmp(version, "7") == 0 ? 7 : 0;
    file->big_endian = cursor.big_endian = order;
    file->long_size = (unsigned)take_integer(&cursor, 1);
    file->page_size = (uint32_t)take_integer(&cursor, 4);
    if (file->version == 7) {
        compression = take_string(&cursor);
        take_string(&cursor);
        *options = take_integer(&cursor, 8);
    }
    if (cursor.overran)
        return file_read(file, 0, bytes, min_u64(sizeof bytes, size + 1), error) &&
               file_damaged(file, strlen(TRACEDAT_MAGIC), error, "a name in the header has no end");
    if (!file->version)
        return fail(error, "%s has version '%.8s' of trace.dat, at offset 10; flyrec reads 6 and 7",
                    file->path, version);
    if (order > 1)
        return file_damaged(file, 12, error, "the byte order is %" PRIu64 ", not 0 or 1", order);
    file_add_part(file, (struct file_part){.kind = PART_HEADER, .size = size - cursor.left});
    return take_compression(file, compression, error);
}

/* The header gives sizeof(long) for the program that wrote the file, not for the kernel. */
static bool read_long_size(struct dat_file *file, struct error *error)
{
    uint64_t offset = file->sections[ID_HEADER_INFO].offset;
    struct text body = {0};
    bool sound = file_load_section(file, ID_HEADER_INFO, &body, error);
    struct cursor cursor = file_cursor(file, &body);

    take_string(&cursor);

    struct span layout = take_sized(&cursor, 8);
    char *text = xasprintf("%.*s", (int)layout.size, (const char *)layout.data);
    const char *commit = strstr(text, "commit;"), *size = commit ? strstr(commit, "size:") : NULL;

    file->long_size = size ? (unsigned)strtoul(size + strlen("size:"), NULL, 10) : 0;
    free(text);
    text_free(&body);
    return sound && (file->long_size == 4 || file->long_size == 8 ||
                     file_damaged(file, offset, error, "there is no sound description of pages"));
}

bool file_open(struct dat_file *file, const char *path, struct error *error)
{
    struct stat status;
    uint64_t options = 0;

    *file = (struct dat_file){.path = path, .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (file->fd < 0 || fstat(file->fd, &status) != 0) {
        error_set(error, "cannot open %s: %s", path, strerror(errno));
        advise_on_spool(path, error);
        return false;
    }
    if (!S_ISREG(status.st_mode))
        return fail(error, "cannot read %s: it is %s", path,
                    S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    file->bytes = (uint64_t)status.st_size;
    file->decompressor = ZSTD_createDCtx();
    if (!file->decompressor)
        out_of_memory();
    return read_header(file, &options, error) && structure_read(file, options, error) &&
           read_long_size(file, error);
}

void file_close_handles(struct dat_file *file)
{
    close_quietly(file->fd);
    ZSTD_freeDCtx(file->decompressor);
}

void file_close(struct dat_file *file)
{
    file_close_handles(file);
    for (size_t i = 0; i < file->instance_count; i++) {
        free(file->instances[i].name);
        free(file->instances[i].extents);
    }
    free(file->instances);
    free(file->parts);
    free(file->uname);
    free(file->writer);
    timing_free(&file->timing);
    metadata_free(&file->metadata);
    text_free(&file->packed);
}
