// SPDX-License-Identifier: MIT
#include "tracedat/reader.h"

#include "tracedat/point_format.h"
#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define MAX_SECTION_BYTES (64u << 20)
#define MAX_CHUNK_BYTES (1u << 20)
#define MAX_STREAMS 8192
#define MAX_OPTION_SECTIONS 64

struct trace_stream {
    struct trace *trace;
    uint32_t id;
    uint64_t offset; /* of what comes next in the file */
    uint64_t left;   /* chunks, or where they are not compressed, pages */
    struct text pages;
    size_t delivered; /* bytes of `pages` */
};

/* Reads from bytes in memory. Past their end it yields zeros, and remembers. */
struct cursor {
    const char *at;
    size_t left;
    bool overran;
};

static struct span take_bytes(struct cursor *cursor, uint64_t size)
{
    struct span bytes = {cursor->at, size};

    if (size > cursor->left) {
        *cursor = (struct cursor){"", 0, true};
        return (struct span){"", 0};
    }
    cursor->at += size;
    cursor->left -= size;
    return bytes;
}

static uint64_t take_integer(struct cursor *cursor, size_t size)
{
    struct span bytes = take_bytes(cursor, size);

    return load_unsigned(bytes.data, bytes.size);
}

static const char *take_string(struct cursor *cursor)
{
    return span_string(take_bytes(cursor, strnlen(cursor->at, cursor->left) + 1));
}

static bool is_in_file(const struct trace *trace, uint64_t offset, uint64_t size)
{
    return offset <= trace->bytes && size <= trace->bytes - offset;
}

static bool damaged(const struct trace *trace, uint64_t offset, struct error *error)
{
    return fail(error, "%s is damaged at offset %" PRIu64, trace->path, offset);
}

static bool read_at(const struct trace *trace, uint64_t offset, void *data, size_t size,
                    struct error *error)
{
    if (!is_in_file(trace, offset, size))
        return fail(error, "%s is truncated: it ends after %" PRIu64 " bytes", trace->path,
                    trace->bytes);
    return read_all_at(trace->fd, data, size, offset) ||
           fail(error, "cannot read %s: %s", trace->path, strerror(errno));
}

/* Replaces the contents of `out`, and moves `offset` past the chunk. */
static bool read_chunk(struct trace *trace, uint64_t *offset, size_t limit, struct text *out,
                       struct error *error)
{
    struct chunk_header chunk = {0};

    out->length = trace->packed.length = 0;
    if (!read_at(trace, *offset, &chunk, sizeof chunk, error))
        return false;
    if (chunk.raw > limit || chunk.packed > ZSTD_compressBound(limit))
        return damaged(trace, *offset, error);
    if (!read_at(trace, *offset + sizeof chunk, text_extend(&trace->packed, chunk.packed),
                 chunk.packed, error))
        return false;

    size_t size = ZSTD_decompressDCtx(trace->decompressor, text_extend(out, chunk.raw), chunk.raw,
                                      trace->packed.data, chunk.packed);

    if (size != chunk.raw) {
        out->length = 0;
        return damaged(trace, *offset, error);
    }
    *offset += sizeof chunk + chunk.packed;
    return true;
}

static bool read_section(struct trace *trace, uint64_t offset, enum tracedat_id id,
                         struct text *body, struct error *error)
{
    struct section_header header = {0};
    uint64_t start = offset + sizeof header;

    body->length = 0;
    if (!read_at(trace, offset, &header, sizeof header, error))
        return false;
    if (header.id != id || header.size > MAX_SECTION_BYTES)
        return damaged(trace, offset, error);
    if (header.flags & SECTION_COMPRESSED)
        return read_chunk(trace, &start, MAX_SECTION_BYTES, body, error);
    return read_at(trace, start, text_extend(body, header.size), header.size, error);
}

static bool not_ours(const struct trace *trace, struct error *error)
{
    return fail(error, "%s is a trace.dat file that flyrec did not record; try trace-cmd report",
                trace->path);
}

static bool read_file_header(struct trace *trace, uint64_t *options, struct error *error)
{
    char bytes[128];
    size_t size = min_u64(sizeof bytes, trace->bytes);
    struct cursor cursor = {bytes, size, false};

    if (!read_at(trace, 0, bytes, size, error))
        return false;
    if (size == 0)
        return fail(error, "%s is empty", trace->path);
    if (memcmp(bytes, TRACEDAT_MAGIC, min_u64(size, strlen(TRACEDAT_MAGIC))) != 0)
        return fail(error, "%s is not a trace.dat file%s", trace->path,
                    size >= 8 && memcmp(bytes, "FLYARENA", 8) == 0 ? "; try flyrec recover" : "");
    take_bytes(&cursor, strlen(TRACEDAT_MAGIC));

    bool usual = strcmp(take_string(&cursor), "7") == 0;

    usual &= take_integer(&cursor, 1) == 0;
    usual &= take_integer(&cursor, 1) == sizeof(uint64_t);
    usual &= take_integer(&cursor, 4) == PAGE_BYTES;

    const char *compression = take_string(&cursor);

    take_string(&cursor);
    *options = take_integer(&cursor, 8);
    if (cursor.overran && size < sizeof bytes)
        return read_at(trace, trace->bytes, bytes, 1, error);
    return (usual && (strcmp(compression, "zstd") == 0 || strcmp(compression, "none") == 0)) ||
           not_ours(trace, error);
}

/* Where the options point to. */
struct layout {
    uint64_t next_options, formats, data;
};

static bool parse_buffer(struct trace *trace, struct cursor option, struct layout *layout)
{
    uint64_t section = take_integer(&option, 8);

    if (*take_string(&option) || trace->streams)
        return true;
    layout->data = section;
    snprintf(trace->clock, sizeof trace->clock, "%s", take_string(&option));

    uint64_t page_bytes = take_integer(&option, 4), count = take_integer(&option, 4);

    if (page_bytes != PAGE_BYTES || count > MAX_STREAMS)
        return false;
    trace->streams = xzalloc(count * sizeof *trace->streams);
    trace->stream_count = count;
    for (struct trace_stream *stream = trace->streams; count--; stream++) {
        stream->trace = trace;
        stream->id = (uint32_t)take_integer(&option, 4);
        stream->offset = take_integer(&option, 8);
        stream->left = take_integer(&option, 8);
    }
    return !option.overran;
}

static bool parse_options(struct trace *trace, const struct text *body, struct layout *layout)
{
    struct cursor cursor = {body->data, body->length, false};

    for (;;) {
        uint64_t id = take_integer(&cursor, 2);
        struct span bytes = take_bytes(&cursor, take_integer(&cursor, 4));
        struct cursor option = {bytes.data, bytes.size, false};

        if (id == ID_OPTIONS || cursor.overran) {
            layout->next_options = take_integer(&option, 8);
            return !cursor.overran;
        }
        if (id == ID_EVENT_FORMATS)
            layout->formats = take_integer(&option, 8);
        if (id == ID_BUFFER && !parse_buffer(trace, option, layout))
            return false;
        if (id == ID_FLYREC && bytes.size >= sizeof FLYREC_OPTION_MAGIC &&
            memcmp(bytes.data, FLYREC_OPTION_MAGIC, sizeof FLYREC_OPTION_MAGIC) == 0) {
            take_bytes(&option, sizeof FLYREC_OPTION_MAGIC);
            trace->version = (uint32_t)take_integer(&option, 4);
            text_add_bytes(&trace->facts, option.at, option.left);
        }
    }
}

static bool parse_formats(struct trace *trace, const struct text *body)
{
    struct cursor cursor = {body->data, body->length, false};

    for (const char *point = NULL; (point = facts_find(&trace->facts, "point", point));)
        if (!formats_add_point(&trace->formats, point))
            return false;
    for (uint64_t systems = take_integer(&cursor, 4); systems && !cursor.overran; systems--) {
        const char *system = take_string(&cursor);

        for (uint64_t events = take_integer(&cursor, 4); events; events--)
            if (!formats_add(&trace->formats, system,
                             take_bytes(&cursor, take_integer(&cursor, 8))))
                return false;
    }
    return !cursor.overran;
}

static bool read_metadata(struct trace *trace, struct text *body, struct layout *layout,
                          struct error *error)
{
    if (!read_file_header(trace, &layout->next_options, error))
        return false;
    for (int sections = 0; layout->next_options; sections++) {
        uint64_t offset = layout->next_options;

        if (!read_section(trace, offset, ID_OPTIONS, body, error))
            return false;
        if (sections == MAX_OPTION_SECTIONS || !parse_options(trace, body, layout))
            return damaged(trace, offset, error);
    }
    if (trace->version == 0)
        return not_ours(trace, error);
    if (trace->version > FLYREC_TRACE_VERSION)
        return fail(error, "%s " NEWER_TRACE_WORDS " %u; this flyrec reads up to version %d",
                    trace->path, trace->version, FLYREC_TRACE_VERSION);
    return read_section(trace, layout->formats, ID_EVENT_FORMATS, body, error) &&
           (parse_formats(trace, body) || damaged(trace, layout->formats, error));
}

static void note_problem(struct trace *trace, const struct error *error)
{
    if (!trace->problem.message[0])
        trace->problem = *error;
}

static bool load_pages(struct trace_stream *stream, struct error *error)
{
    struct trace *trace = stream->trace;
    uint64_t start = stream->offset;

    if (trace->compressed)
        return read_chunk(trace, &stream->offset, MAX_CHUNK_BYTES, &stream->pages, error) &&
               ((stream->pages.length && stream->pages.length % PAGE_BYTES == 0) ||
                damaged(trace, start, error));
    stream->pages.length = 0;
    stream->offset += PAGE_BYTES;
    return read_at(trace, start, text_extend(&stream->pages, PAGE_BYTES), PAGE_BYTES, error);
}

static const struct page *next_page(void *source)
{
    struct trace_stream *stream = source;

    if (stream->delivered == stream->pages.length) {
        struct error error = {""};

        stream->delivered = 0;
        if (!stream->left || !load_pages(stream, &error)) {
            note_problem(stream->trace, &error);
            text_free(&stream->pages);
            stream->left = 0;
            return NULL;
        }
        stream->left--;
    }
    stream->delivered += PAGE_BYTES;
    return (const void *)(stream->pages.data + stream->delivered - PAGE_BYTES);
}

static void start_streams(struct trace *trace, uint64_t section)
{
    struct section_header header = {.flags = SECTION_COMPRESSED};
    struct error error = {""};

    read_at(trace, section, &header, sizeof header, &error);
    trace->compressed = header.flags & SECTION_COMPRESSED;
    trace->merge.formats = &trace->formats;
    for (size_t i = 0; i < trace->stream_count; i++) {
        struct trace_stream *stream = &trace->streams[i];
        uint32_t chunks = 0;

        if (trace->compressed && stream->left) {
            read_at(trace, stream->offset, &chunks, sizeof chunks, &error);
            stream->offset += sizeof chunks;
        }
        trace->truncated |= !is_in_file(trace, stream->offset, stream->left);
        stream->left = trace->compressed ? chunks : stream->left / PAGE_BYTES;
        merge_add(&trace->merge, stream->id, next_page, stream);
    }
    note_problem(trace, &error);
    merge_refill(&trace->merge);
}

static bool open_file(struct trace *trace, struct error *error)
{
    struct stat status;

    trace->fd = open(trace->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (trace->fd < 0 || fstat(trace->fd, &status) != 0)
        return fail(error, "cannot open %s: %s", trace->path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(error, "cannot read %s: it is %s", trace->path,
                    S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    trace->bytes = (uint64_t)status.st_size;
    trace->decompressor = ZSTD_createDCtx();
    return trace->decompressor || fail(error, "out of memory");
}

struct trace *trace_open(const char *path, struct error *error)
{
    struct trace *trace = xzalloc(sizeof *trace);
    struct layout layout = {0};
    struct text body = {0};

    trace->path = path;

    bool opened = open_file(trace, error) && read_metadata(trace, &body, &layout, error);

    text_free(&body);
    if (!opened) {
        trace_close(trace);
        return NULL;
    }
    start_streams(trace, layout.data);
    return trace;
}

const struct event *trace_next(struct trace *trace)
{
    const struct event *event = merge_next(&trace->merge, UINT64_MAX);

    if (!event && trace->merge.damaged_pages && !trace->problem.message[0])
        error_set(&trace->problem, "%s is damaged: %" PRIu64 " page%s could be read only in part",
                  trace->path, trace->merge.damaged_pages, plural(trace->merge.damaged_pages));
    return event;
}

void trace_close(struct trace *trace)
{
    for (size_t i = 0; i < trace->stream_count; i++)
        text_free(&trace->streams[i].pages);
    if (trace->fd >= 0)
        close(trace->fd);
    merge_free(&trace->merge);
    formats_free(&trace->formats);
    text_free(&trace->facts);
    text_free(&trace->packed);
    ZSTD_freeDCtx(trace->decompressor);
    free(trace->streams);
    free(trace);
}
