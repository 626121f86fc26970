// SPDX-License-Identifier: MIT
#include "tool/collect/spool.h"

#include "tool/collect/pack/block.h"
#include "tracedat/checksum.h"
#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define SPOOL_MAGIC 0x4c4f4f5053594c46ull /* "FLYSPOOL" */
#define SPOOL_VERSION 2
#define PACKED_LATE (UINT32_MAX - 1) /* in version 1, the ring of a plain chunk's packed copy */
#define COPY_BYTES (256u << 10)
#define MAX_RAW_BYTES ((size_t)BATCH_PAGES * PAGE_BYTES)

/* These two structs are stored: never reorder. */
struct spool_header {
    uint64_t magic;
    uint64_t version;
    uint64_t arena;
};

struct spool_entry {
    uint32_t sum; /* from version 2; the matcher's frames have no checksum of their own */
    uint32_t ring;
    /* From here on as in the trace. Version 1 also has plain chunks, whose `packed` is 0. */
    struct chunk_header chunk;
};

_Static_assert(offsetof(struct spool_entry, chunk) == SPOOL_PREFIX_BYTES, "the prefix");
_Static_assert(MAX_RAW_BYTES <= BLOCK_MAX_BYTES, "the matcher takes a whole chunk");

/* An open spool, whose `fd` is -1 if there is none. */
struct spool_file {
    int fd;
    bool has_sums;
};

struct spool_stream {
    uint64_t order;
    struct stream_extent extent;
    struct packing packing;
};

bool spool_create(struct spool *spool, const char *path, uint64_t arena, struct error *error)
{
    struct spool_header header = {SPOOL_MAGIC, SPOOL_VERSION, arena};
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_FILE);

    if (fd < 0)
        return fail(error, "%s", strerror(errno));
    *spool =
        (struct spool){.fd = fd, .path = xstrdup(path), .bytes = sizeof header, .arena = arena};
    if (write_all(fd, &header, sizeof header))
        return true;
    error_set(error, "%s", strerror(errno));
    unlink(path);
    spool_close(spool);
    return false;
}

static uint32_t sum_of(struct spool_entry entry, const void *packed)
{
    return checksum(packed, entry.chunk.packed, (uint64_t)entry.ring << 32 | entry.chunk.raw);
}

static struct spool_entry entry_for(uint32_t ring, struct chunk_header chunk, const void *packed)
{
    struct spool_entry entry = {.ring = ring, .chunk = chunk};

    entry.sum = sum_of(entry, packed);
    return entry;
}

static void add_entry(struct spool *spool, struct spool_entry entry, const void *packed)
{
    text_add_bytes(&spool->entries, &entry, sizeof entry);
    text_add_bytes(&spool->entries, packed, entry.chunk.packed);
}

static bool write_entries(struct spool *spool)
{
    size_t size = spool->entries.length;

    spool->entries.length = 0;
    if (!write_all_at(spool->fd, spool->entries.data, size, spool->bytes))
        return false;
    spool->bytes += size;
    return true;
}

static void count_chunk(struct spool_stream *stream, struct chunk_header chunk)
{
    stream->extent.chunks++;
    stream->extent.bytes += sizeof chunk + chunk.packed;
}

static struct spool_stream *stream_of(struct spool *spool, uint32_t ring, bool first)
{
    struct spool_stream *stream = map_get(&spool->streams, ring);

    if (!stream) {
        stream = xzalloc(sizeof *stream);
        stream->order = (uint64_t)(ring_is_systems(ring) ? 2 : !first) << 32 | ring;
        stream->extent.cpu = ring - FIRST_SYSTEM_RING;
        map_set(&spool->streams, ring, stream);
    }
    return stream;
}

bool spool_add(struct spool *spool, uint32_t ring, bool first, const struct page *pages,
               size_t count)
{
    struct spool_stream *stream = stream_of(spool, ring, first);
    struct packer *packer = &spool->packer;
    size_t chunks = 0;

    for (size_t at = 0; at < count; at += BATCH_PAGES)
        packer->plain[chunks++] =
            (struct span){pages + at, min_u64(count - at, BATCH_PAGES) * PAGE_BYTES};
    if (!packer_run(packer, &stream->packing, chunks)) {
        errno = ENOMEM;
        return false;
    }
    for (size_t i = 0; i < chunks; i++) {
        struct chunk_header chunk = {.packed = (uint32_t)packer->packed[i].length,
                                     .raw = (uint32_t)packer->plain[i].size};

        add_entry(spool, entry_for(ring, chunk, packer->packed[i].data), packer->packed[i].data);
        count_chunk(stream, chunk);
    }
    return write_entries(spool);
}

bool spool_add_note(struct spool *spool, const struct page *page)
{
    char packed[ZSTD_COMPRESSBOUND(PAGE_BYTES)];
    size_t size = ZSTD_compress(packed, sizeof packed, page, PAGE_BYTES, 1);

    if (ZSTD_isError(size)) {
        errno = ENOMEM;
        return false;
    }

    struct chunk_header chunk = {.packed = (uint32_t)size, .raw = PAGE_BYTES};

    spool->note_bytes += sizeof(struct spool_entry) + size;
    add_entry(spool, entry_for(SPOOL_NOTE, chunk, packed), packed);
    return write_entries(spool);
}

static struct spool_file file_of(const struct spool *spool)
{
    return (struct spool_file){.fd = spool->fd, .has_sums = true};
}

/* Reads the entry at `offset`, and moves past it and its data. */
static bool read_entry(struct spool_file file, uint64_t *offset, struct spool_entry *entry)
{
    size_t absent = file.has_sums ? 0 : sizeof entry->sum, size = sizeof *entry - absent;

    if (!read_all_at(file.fd, (char *)entry + absent, size, *offset))
        return false;
    *offset += size + (entry->chunk.packed ? entry->chunk.packed : entry->chunk.raw);
    errno = EIO;
    return entry->chunk.raw && entry->chunk.raw <= MAX_RAW_BYTES &&
           entry->chunk.raw % PAGE_BYTES == 0 &&
           entry->chunk.packed <= ZSTD_compressBound(MAX_RAW_BYTES);
}

/* Replaces the contents of `buffer` with the `size` bytes before `end`. */
static bool read_data(int fd, uint64_t end, size_t size, struct text *buffer)
{
    buffer->length = 0;
    return read_all_at(fd, text_extend(buffer, size), size, end - size);
}

bool spool_copy_chunk(struct spool *spool, const struct spool *from, uint64_t offset, bool first)
{
    struct text *buffer = &spool->packer.packed[0];
    struct spool_entry entry;

    if (!read_entry(file_of(from), &offset, &entry) ||
        !read_data(from->fd, offset, entry.chunk.packed, buffer))
        return false;
    add_entry(spool, entry, buffer->data);
    count_chunk(stream_of(spool, entry.ring, first), entry.chunk);
    return write_entries(spool);
}

/* Writes the chunks in `run` after those that their stream, if any, has in the trace. */
static bool write_run(struct spool_stream *stream, struct text *run, int fd)
{
    size_t size = run->length;

    if (!stream)
        return true;
    run->length = 0;
    stream->extent.offset += size;
    return write_all_at(fd, run->data, size, stream->extent.offset - size);
}

/* Chunks of one stream that follow each other are written together, which is much cheaper. */
static bool copy_chunks(struct spool *spool, int fd)
{
    struct spool_stream *last = NULL;
    struct text *run = &spool->entries;

    for (uint64_t offset = sizeof(struct spool_header); offset < spool->bytes;) {
        struct spool_entry entry;

        if (!read_entry(file_of(spool), &offset, &entry))
            return false;
        if (entry.ring == SPOOL_NOTE)
            continue;

        struct spool_stream *stream = map_get(&spool->streams, entry.ring);
        size_t size = sizeof entry.chunk + entry.chunk.packed;

        if (!stream ||
            ((stream != last || run->length >= COPY_BYTES) && !write_run(last, run, fd)) ||
            !read_all_at(spool->fd, text_extend(run, size), size, offset - size))
            return false;

        char *frame = run->data + run->length - entry.chunk.packed;

        /* The trace's checksums would vouch for a damaged frame, so make it one that none reads. */
        if (sum_of(entry, frame) != entry.sum)
            memset(frame, 0, entry.chunk.packed);
        last = stream;
    }
    return write_run(last, run, fd);
}

static int by_order(const void *a, const void *b)
{
    return (*(struct spool_stream *const *)a)->order < (*(struct spool_stream *const *)b)->order
               ? -1
               : 1;
}

bool spool_join(struct spool *spool, struct trace_head head, int fd)
{
    struct spool_stream **streams = map_sorted_values(&spool->streams, by_order);
    struct text bytes = {0};
    size_t count = spool->streams.count;

    head.streams = xzalloc(count * sizeof *head.streams);
    head.stream_count = count;
    for (size_t i = 0; i < count; i++) {
        head.streams[i] = streams[i]->extent;
        head.system_streams += ring_is_systems((uint32_t)streams[i]->order);
    }

    struct block_table blocks = head_write(&head, &bytes);
    bool written =
        write_all_at(fd, bytes.data, bytes.length, 0) &&
        (!head.system_streams ||
         write_all_at(fd, &head.system_header, sizeof head.system_header, head.system_offset));

    for (size_t i = 0; written && i < count; i++) {
        const struct stream_extent *extent = &head.streams[i];

        written = write_all_at(fd, &extent->chunks, sizeof extent->chunks, extent->offset);
        streams[i]->extent.offset = extent->offset + sizeof extent->chunks;
    }
    text_free(&bytes);
    free(head.streams);
    free(streams);
    return written && copy_chunks(spool, fd) && block_sums_write(fd, &blocks);
}

void spool_close(struct spool *spool)
{
    close(spool->fd);
    packer_free(&spool->packer);
    text_free(&spool->entries);
    map_free(&spool->streams, free);
    free(spool->path);
}

static struct spool_file open_any_spool(const char *path, uint64_t *arena)
{
    struct spool_header header;
    struct stat status;
    /* Opening a pipe would take its writer from whoever reads it next. */
    int fd =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;

    if (fd >= 0 && read_all_at(fd, &header, sizeof header, 0) && header.magic == SPOOL_MAGIC &&
        header.version >= 1 && header.version <= SPOOL_VERSION) {
        *arena = header.arena;
        return (struct spool_file){.fd = fd, .has_sums = header.version >= 2};
    }
    close_quietly(fd);
    return (struct spool_file){.fd = -1};
}

/* Opens the file only if it is that arena's spool. */
static struct spool_file open_spool(const char *path, uint64_t arena)
{
    uint64_t found = arena;
    struct spool_file file = open_any_spool(path, &found);

    if (found == arena)
        return file;
    close(file.fd);
    return (struct spool_file){.fd = -1};
}

bool spool_belongs_to(const char *path, uint64_t arena)
{
    int fd = open_spool(path, arena).fd;

    return fd >= 0 && close(fd) == 0;
}

uint64_t spool_arena_of(const char *path)
{
    uint64_t arena = 0;

    close_quietly(open_any_spool(path, &arena).fd);
    return arena;
}

bool spool_has_notes(const char *path, uint64_t arena)
{
    struct spool_file file = open_spool(path, arena);
    struct spool_entry entry;
    bool has_notes = false;

    for (uint64_t offset = sizeof(struct spool_header);
         file.fd >= 0 && !has_notes && read_entry(file, &offset, &entry);)
        has_notes = entry.ring == SPOOL_NOTE;
    close_quietly(file.fd);
    return has_notes;
}

/* Reads the pages of the entry whose data ends at `end`. False if it is incomplete or damaged. */
static bool read_pages(struct spool_file file, struct spool_entry entry, uint64_t end,
                       struct text *buffer, struct page *pages)
{
    struct chunk_header chunk = entry.chunk;

    if (!chunk.packed)
        return !file.has_sums && read_all_at(file.fd, pages, chunk.raw, end - chunk.raw);
    return read_data(file.fd, end, chunk.packed, buffer) &&
           (!file.has_sums || sum_of(entry, buffer->data) == entry.sum) &&
           ZSTD_decompress(pages, chunk.raw, buffer->data, chunk.packed) == chunk.raw;
}

static void replay(struct spool_file file, bool of_notes, spool_visitor *visit, void *context)
{
    struct page *pages = xzalloc(MAX_RAW_BYTES);
    struct text buffer = {0};
    struct spool_entry entry = {0};

    for (uint64_t offset = sizeof(struct spool_header);
         read_entry(file, &offset, &entry) && entry.ring != PACKED_LATE;) {
        if ((entry.ring == SPOOL_NOTE) != of_notes)
            continue;
        if (!read_pages(file, entry, offset, &buffer, pages) ||
            !visit(context, entry.ring, pages, entry.chunk.raw / PAGE_BYTES))
            break;
    }
    text_free(&buffer);
    free(pages);
}

bool spool_replay(const char *path, uint64_t arena, spool_visitor *visit, void *context)
{
    struct spool_file file = open_spool(path, arena);

    if (file.fd < 0)
        return false;
    replay(file, true, visit, context);
    replay(file, false, visit, context);
    close(file.fd);
    return true;
}
