// SPDX-License-Identifier: MIT
/*
 * The pages of one CPU, in memory that does not grow with their number. Damage is noted as the
 * file's `problem`, and reading continues after it where possible.
 */
#pragma once

#include "tracedat/file.h"
#include "tracedat/walk.h"

#define MAX_CHUNK_BYTES (16u << 20) /* or ten pages, as trace-cmd writes */

struct page_stream {
    struct dat_file *file;
    const struct instance *instance;
    struct cpu_extent extent;
    uint64_t offset; /* of the next bytes to load */
    uint64_t left;   /* chunks to load; in an uncompressed stream, bytes */

    /* What has been loaded: a chunk, or else a few pages. */
    uint64_t loaded_from;
    struct chunk_header chunk;
    struct text pages;
    size_t page_start;   /* the offset of the current page in `pages` */
    uint32_t page_bytes; /* the size of the current page; the last page may be short */
};

void stream_open(struct page_stream *stream, struct dat_file *file, const struct instance *instance,
                 struct cpu_extent extent);

/* The next page, valid until the next call; NULL after the last. */
const uint8_t *stream_next_page(struct page_stream *stream);

/* Starts a walk over `page`, which must be the current page. */
struct walk stream_walk(const struct page_stream *stream, const uint8_t *page);

/* Applies the file's clock options to a timestamp from this stream. */
static inline uint64_t stream_time(const struct page_stream *stream, uint64_t time)
{
    const struct timing *timing = &stream->file->timing;

    return timing_is_plain(timing) || stream->instance->recorded
               ? time
               : timing_apply(timing, stream->instance->index == 0, stream->extent.cpu, time);
}

/*
 * For a stream that has just been opened: skips most of the pages before `time`, by bisection. A
 * stream of definitions is not skipped, since later events refer to them.
 */
void stream_seek(struct page_stream *stream, uint64_t time);

/* Says where byte `within` of the current page is: "offset N", and in a chunk, where in that. */
void stream_describe_place(const struct page_stream *stream, uint32_t within, char *words,
                           size_t size);

/* Notes damage at that byte of the current page. */
void stream_blame(const struct page_stream *stream, uint32_t within, const char *cause);

void stream_close(struct page_stream *stream);
