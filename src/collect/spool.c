// SPDX-License-Identifier: MIT
#include "collect/spool.h"

#include "arena/arena.h"
#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#define SPOOL_MAGIC 0x4c4f4f5053594c46ull /* "FLYSPOOL" */
#define SPOOL_VERSION 1
#define COMPRESSION_LEVEL 1
#define MAX_RAW_BYTES ((size_t)BATCH_PAGES * PAGE_BYTES)

/* Both are stored: never reorder. */
struct spool_header {
    uint64_t magic;
    uint64_t version;
    uint64_t arena;
};

struct spool_entry {
    uint32_t ring;
    struct chunk_header chunk; /* from here on, as in the trace */
};

struct spool_stream {
    uint64_t order;
    struct stream_extent extent;
};

bool spool_create(struct spool *spool, const char *path, uint64_t arena, struct error *error)
{
    struct spool_header header = {SPOOL_MAGIC, SPOOL_VERSION, arena};
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return fail(error, "%s", strerror(errno));
    *spool = (struct spool){fd, xstrdup(path), sizeof header, .compressor = ZSTD_createCCtx()};
    if (spool->compressor && write_all(fd, &header, sizeof header)) {
        ZSTD_CCtx_setParameter(spool->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        ZSTD_CCtx_setParameter(spool->compressor, ZSTD_c_checksumFlag, 1);
        return true;
    }
    fail(error, "%s", strerror(errno));
    unlink(path);
    spool_close(spool);
    return false;
}

bool spool_add(struct spool *spool, uint32_t ring, bool first, const struct page *pages,
               size_t count)
{
    struct spool_entry entry = {ring, {0, (uint32_t)(count * PAGE_BYTES)}};
    size_t bound = ZSTD_compressBound(entry.chunk.raw);

    spool->packed.length = 0;

    char *buffer = text_extend(&spool->packed, sizeof entry + bound);
    size_t size =
        ZSTD_compress2(spool->compressor, buffer + sizeof entry, bound, pages, entry.chunk.raw);

    errno = ENOMEM;
    entry.chunk.packed = (uint32_t)size;
    memcpy(buffer, &entry, sizeof entry);
    if (ZSTD_isError(size) || !write_all_at(spool->fd, buffer, sizeof entry + size, spool->bytes))
        return false;
    spool->bytes += sizeof entry + size;

    struct spool_stream *stream = map_get(&spool->streams, ring);

    if (!stream) {
        stream = xzalloc(sizeof *stream);
        stream->order = (uint64_t)!first << 32 | ring;
        map_set(&spool->streams, ring, stream);
    }
    stream->extent.chunks++;
    stream->extent.bytes += sizeof entry.chunk + size;
    return true;
}

/* Reads the entry at `offset` and its data into `buffer`, and moves past them. */
static bool read_entry(int fd, uint64_t *offset, struct spool_entry *entry, struct text *buffer)
{
    if (!read_all_at(fd, entry, sizeof *entry, *offset))
        return false;
    errno = EIO;
    if (entry->chunk.packed > ZSTD_compressBound(MAX_RAW_BYTES))
        return false;
    buffer->length = 0;
    text_add_bytes(buffer, &entry->chunk, sizeof entry->chunk);
    *offset += sizeof *entry + entry->chunk.packed;
    return read_all_at(fd, text_extend(buffer, entry->chunk.packed), entry->chunk.packed,
                       *offset - entry->chunk.packed);
}

static bool copy_chunks(struct spool *spool, int fd)
{
    for (uint64_t offset = sizeof(struct spool_header); offset < spool->bytes;) {
        struct spool_entry entry;

        if (!read_entry(spool->fd, &offset, &entry, &spool->packed))
            return false;

        struct spool_stream *stream = map_get(&spool->streams, entry.ring);

        if (!stream ||
            !write_all_at(fd, spool->packed.data, spool->packed.length, stream->extent.offset))
            return false;
        stream->extent.offset += spool->packed.length;
    }
    return true;
}

static int by_order(const void *a, const void *b)
{
    return (*(struct spool_stream *const *)a)->order < (*(struct spool_stream *const *)b)->order
               ? -1
               : 1;
}

bool spool_join(struct spool *spool, struct trace_head head, int fd)
{
    struct spool_stream **streams = xzalloc(spool->streams.count * sizeof(void *));
    struct text bytes = {0};
    size_t count = 0;

    map_for_each (slot, &spool->streams)
        streams[count++] = slot->value;
    qsort(streams, count, sizeof(void *), by_order);
    head.streams = xzalloc(count * sizeof *head.streams);
    head.stream_count = count;
    for (size_t i = 0; i < count; i++)
        head.streams[i] = streams[i]->extent;
    head_write(&head, &bytes);

    bool written = write_all_at(fd, bytes.data, bytes.length, 0);

    for (size_t i = 0; written && i < count; i++) {
        const struct stream_extent *extent = &head.streams[i];

        written = write_all_at(fd, &extent->chunks, sizeof extent->chunks, extent->offset);
        streams[i]->extent.offset = extent->offset + sizeof extent->chunks;
    }
    text_free(&bytes);
    free(head.streams);
    free(streams);
    return written && copy_chunks(spool, fd);
}

void spool_close(struct spool *spool)
{
    close(spool->fd);
    ZSTD_freeCCtx(spool->compressor);
    map_free(&spool->streams, free);
    text_free(&spool->packed);
    free(spool->path);
}

/* -1 unless it is that arena's spool. */
static int open_spool(const char *path, uint64_t arena)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct spool_header header, expected = {SPOOL_MAGIC, SPOOL_VERSION, arena};

    if (fd < 0 || (read_all_at(fd, &header, sizeof header, 0) &&
                   memcmp(&header, &expected, sizeof header) == 0))
        return fd;
    close(fd);
    return -1;
}

bool spool_belongs_to(const char *path, uint64_t arena)
{
    int fd = open_spool(path, arena);

    return fd >= 0 && close(fd) == 0;
}

bool spool_replay(const char *path, uint64_t arena, spool_visitor *visit, void *context)
{
    int fd = open_spool(path, arena);

    if (fd < 0)
        return false;
    struct page *pages = xzalloc(MAX_RAW_BYTES);
    struct text buffer = {0};
    struct spool_entry entry;

    for (uint64_t offset = sizeof(struct spool_header); read_entry(fd, &offset, &entry, &buffer);) {
        size_t size = ZSTD_decompress(pages, MAX_RAW_BYTES, buffer.data + sizeof entry.chunk,
                                      entry.chunk.packed);

        if (size != entry.chunk.raw || size == 0 || size % PAGE_BYTES != 0 ||
            !visit(context, entry.ring, pages, size / PAGE_BYTES))
            break;
    }
    close(fd);
    text_free(&buffer);
    free(pages);
    return true;
}
