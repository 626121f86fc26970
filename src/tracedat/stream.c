// SPDX-License-Identifier: MIT
#include "tracedat/stream.h"

#include "tracedat/verify.h"
#include "util/alloc.h"
#include "util/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define READ_BYTES (128u << 10) /* the size of one read from an uncompressed stream */
/* Shared among all streams, so reads shrink if there are many. */
#define ALL_READS_BYTES (16u << 20)

/*
 * The unpacked chunks of all streams may take HELD_BYTES, plus USUAL_CHUNK_BYTES for each stream.
 */
#define HELD_BYTES (256u << 20)
#define USUAL_CHUNK_BYTES (128u << 10)
#define USUAL_STREAMS 8192

static uint64_t end_of(const struct page_stream *stream)
{
    return stream->extent.offset + stream->extent.size;
}

/* Returns the chunks' offsets on the heap, up to the first chunk outside the file or the stream. */
static uint64_t *list_chunks(const struct page_stream *stream, size_t *count)
{
    uint64_t *offsets = NULL;
    struct chunk_header chunk;
    struct error ignored;

    for (uint64_t offset = stream->offset;
         *count < stream->left && offset < end_of(stream) &&
         file_read_chunk_header(stream->file, offset, &chunk, &ignored) && chunk.packed;
         offset += sizeof chunk + chunk.packed)
        *APPEND(offsets, *count) = offset;
    return offsets;
}

void stream_open(struct page_stream *stream, struct dat_file *file, const struct instance *instance,
                 struct cpu_extent extent)
{
    uint32_t count = 0;
    struct error error;

    *stream = (struct page_stream){.file = file,
                                   .instance = instance,
                                   .extent = extent,
                                   .offset = extent.offset,
                                   .left = extent.size};
    if (!instance->compressed || !extent.size)
        return;
    if (!file_read(file, extent.offset, &count, sizeof count, &error))
        file_note(file, &error);
    stream->left = load_ordered(&count, sizeof count, file->big_endian);
    stream->offset += sizeof count;
    if (verify_bytes(file, extent.offset, (struct span){&count, sizeof count}))
        return;

    /* The count of chunks may be what is damaged, so count them again. */
    size_t listed = 0;

    stream->left = UINT64_MAX;
    free(list_chunks(stream, &listed));
    stream->left = listed;
}

static size_t chunk_limit(const struct page_stream *stream)
{
    return max_u64(MAX_CHUNK_BYTES, 10 * (uint64_t)stream->instance->page_size);
}

static bool load_chunk(struct page_stream *stream, struct error *error)
{
    struct dat_file *file = stream->file;
    uint64_t start = stream->offset;
    uint64_t budget = HELD_BYTES + min_u64(file->stream_count, USUAL_STREAMS) * USUAL_CHUNK_BYTES;
    struct chunk_header *chunk = &stream->chunk;
    bool has_header = file_read_chunk_header(file, start, chunk, error);

    stream->offset += sizeof *chunk + chunk->packed;
    stream->left--;
    if (has_header && chunk->raw <= chunk_limit(stream) && file->held_bytes + chunk->raw > budget)
        has_header = file_damaged(file, start, error,
                                  "its CPUs' chunks would take over %" PRIu64 " MiB at one time",
                                  budget >> 20);
    if (has_header &&
        file_unpack(file, start, *chunk, chunk_limit(stream), &stream->pages, error)) {
        /* zstd has checked its contents, so it is kept even if its blocks have damage. */
        verify_bytes(file, start + sizeof *chunk,
                     (struct span){file->packed.data, file->packed.length});
        return true;
    }
    /* If this chunk's length is plausible, the next chunk can still be tried. */
    if (!has_header || !chunk->packed || stream->offset >= end_of(stream))
        stream->left = 0;
    return false;
}

static bool load_plain(struct page_stream *stream, struct error *error)
{
    const struct dat_file *file = stream->file;
    uint64_t page = stream->instance->page_size, start = stream->offset;
    uint64_t step = min_u64(READ_BYTES, ALL_READS_BYTES / file->stream_count) / page * page;
    uint64_t size = min_u64(max_u64(step, page), stream->left);

    /* In a truncated file, load the bytes that exist first. The next load reports the error. */
    if (start < file->bytes)
        size = min_u64(size, file->bytes - start);
    stream->offset += size;
    stream->left -= size;
    if (file_read(file, start, text_extend(&stream->pages, size), size, error))
        return true;
    stream->left = stream->pages.length = 0;
    return false;
}

/* On failure, `pages` is empty. */
static bool load(struct page_stream *stream, struct error *error)
{
    struct dat_file *file = stream->file;

    file->held_bytes -= stream->pages.length;
    /* Free a buffer that a large chunk has left, since held_bytes does not count spare capacity. */
    if (stream->pages.capacity > 4 * max_u64(stream->pages.length, USUAL_CHUNK_BYTES))
        text_free(&stream->pages);
    stream->pages.length = stream->page_start = stream->page_bytes = 0;
    stream->loaded_from = stream->offset;

    bool loaded = (stream->instance->compressed ? load_chunk : load_plain)(stream, error);

    file->held_bytes += stream->pages.length;
    progress_report(file->loaded_bytes += stream->offset - stream->loaded_from, file->bytes);
    return loaded;
}

static void finish(struct page_stream *stream)
{
    struct error error;

    /* Writers differ on whether the size includes the count. */
    if (stream->instance->compressed && stream->offset + sizeof stream->chunk < end_of(stream)) {
        file_blame(stream->file, stream->offset, &error, "CPU %u has more chunks than it counts",
                   stream->extent.cpu);
        file_note(stream->file, &error);
    }
    stream_close(stream);
}

/*
 * Verifies the checksum of the loaded page at `start`. Chunks were verified when they were loaded.
 */
static bool is_intact(const struct page_stream *stream, size_t start, size_t size)
{
    return stream->instance->compressed ||
           verify_bytes(stream->file, stream->loaded_from + start,
                        (struct span){stream->pages.data + start, size});
}

static const uint8_t *next_page(struct page_stream *stream)
{
    uint32_t size = stream->instance->page_size;
    size_t least = stream->instance->recorded ? size : 8 + stream->file->long_size;
    struct error error;

    for (stream->page_start += stream->page_bytes;
         stream->pages.length - stream->page_start < least;) {
        if (stream->page_start < stream->pages.length && file_has(stream->file, stream->offset, 1))
            stream_blame(stream, 0, "a page is cut short");
        if (!stream->left) {
            finish(stream);
            return NULL;
        }
        if (!load(stream, &error))
            file_note(stream->file, &error);
    }
    stream->page_bytes = (uint32_t)min_u64(size, stream->pages.length - stream->page_start);
    return (const uint8_t *)stream->pages.data + stream->page_start;
}

const uint8_t *stream_next_page(struct page_stream *stream)
{
    const uint8_t *page;

    while ((page = next_page(stream)) && !is_intact(stream, stream->page_start, stream->page_bytes))
        stream_blame(stream, 0, "a page does not match its checksum");
    return page;
}

struct walk stream_walk(const struct page_stream *stream, const uint8_t *page)
{
    const struct dat_file *file = stream->file;
    bool is_cut = stream->page_bytes < stream->instance->page_size &&
                  !stream->instance->compressed && !file_has(file, stream->offset, stream->left);
    struct walk walk = walk_start(page, stream->page_bytes, file->long_size, file->big_endian);
    struct error error;

    if (!is_cut || !walk.damage)
        return walk;
    /* The file ends inside this page, but the records before the cut can be read. */
    file_read(file, stream->loaded_from + stream->page_start, NULL, stream->instance->page_size,
              &error);
    file_note(stream->file, &error);
    return (struct walk){.page = page,
                         .offset = 8 + file->long_size,
                         .end = stream->page_bytes,
                         .time = walk.time,
                         .big_endian = file->big_endian};
}

/* Whether reading can start at the loaded pages without losing anything at or after `time`. */
static bool may_start_here(struct page_stream *stream, uint64_t time)
{
    struct walk_record record;

    for (size_t at = 0, size = stream->instance->page_size; at + size <= stream->pages.length;
         at += size) {
        const uint8_t *page = (const uint8_t *)stream->pages.data + at;
        struct walk walk =
            walk_start(page, (uint32_t)size, stream->file->long_size, stream->file->big_endian);

        if (!is_intact(stream, at, size) ||
            (stream->instance->recorded &&
             ((const struct page *)page)->trailer.kind == RING_DEFINITIONS))
            return false;
        /*
         * If a complete event here is too early, the fragments of all later events come after it.
         */
        while (walk_next(&walk, &record))
            if (record.payload &&
                (!stream->instance->recorded ||
                 !(record.payload[offsetof(struct common_fields, flags)] & RECORD_IS_PART)))
                return stream_time(stream, walk.time) < time;
    }
    return false;
}

/* Moves to chunk `index` or, if `chunks` is NULL, to page `index`. */
static void move_to(struct page_stream *stream, const struct page_stream *start,
                    const uint64_t *chunks, uint64_t index)
{
    uint64_t skipped = chunks ? index : index * stream->instance->page_size;

    stream->offset = chunks ? chunks[index] : start->offset + skipped;
    stream->left = start->left - skipped;
}

void stream_seek(struct page_stream *stream, uint64_t time)
{
    const struct page_stream start = *stream;
    size_t low = 0,
           high = stream->instance->compressed ? 0 : start.left / start.instance->page_size;
    uint64_t *chunks = stream->instance->compressed ? list_chunks(stream, &high) : NULL;
    struct error ignored;

    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;

        move_to(stream, &start, chunks, middle);
        *(load(stream, &ignored) && may_start_here(stream, time) ? &low : &high) = middle;
    }
    stream_close(stream);
    move_to(stream, &start, chunks, low);
    free(chunks);
}

void stream_describe_place(const struct page_stream *stream, uint32_t within, char *words,
                           size_t size)
{
    if (stream->instance->compressed)
        snprintf(words, size, "offset %" PRIu64 " (byte %zu of the chunk, unpacked)",
                 stream->loaded_from, stream->page_start + within);
    else
        snprintf(words, size, "offset %" PRIu64, stream->loaded_from + stream->page_start + within);
}

void stream_blame(const struct page_stream *stream, uint32_t within, const char *cause)
{
    struct error error;
    char place[96];

    if (stream->file->problem.message[0] && !stream->file->problem_may_yield)
        return;
    stream_describe_place(stream, within, place, sizeof place);
    error_set(&error, "%s is damaged at %s: %s", stream->file->path, place, cause);
    file_note(stream->file, &error);
}

void stream_close(struct page_stream *stream)
{
    stream->file->held_bytes -= stream->pages.length;
    stream->page_start = stream->page_bytes = 0;
    text_free(&stream->pages);
}
