// SPDX-License-Identifier: MIT
/*
 * Composes a trace.dat file from records that come in any order of streams. trace.dat gives each
 * stream one extent, so their pages wait in a scratch file until the end.
 */
#pragma once

#include "shared/ring/page.h"
#include "tracedat/head.h"
#include "tracedat/instance.h"
#include "tracedat/tasks.h"

/*
 * Lower ids are left to the kernel's own events, since trace-cmd assumes the meaning of one of
 * them.
 */
#define FIRST_WRITTEN_ID 256

#define WRITER_MAX_PAGE (1u << 20)
#define PAGE_OVERHEAD 32 /* its header, a long record's, and a count of lost events */
#define REALTIME_CLOCK "realtime"

struct writer_instance {
    char *name;
    uint32_t page_size;
};

struct writer_stream {
    uint8_t *at, *end; /* the free space in the open page; empty while a loss is unmarked */
    uint64_t time;     /* of the last record */
    uint8_t *page;     /* the open page, or NULL */
    struct text pages; /* a struct scratch_entry, the full pages, and the open page */
    struct loss {
        bool is_marked;
        uint64_t count;
    } before_page, waiting;
    uint32_t index, instance;
    struct stream_extent extent;
};

struct writer {
    bool compressed;
    uint32_t page_size;           /* the initial page size of each instance */
    char clock[CLOCK_NAME_BYTES]; /* the name that other readers are given */
    int problem; /* the errno of the first write that failed; nothing is written after it */

    /* The caller may add to these. */
    struct metadata metadata;
    struct text symbols, strings;
    struct tasks tasks;

    struct writer_instance *instances; /* the first is the top instance */
    size_t instance_count;
    struct writer_stream **streams;
    size_t stream_count;
    struct string_map instances_by_name, ids_by_format;
    struct map streams_by_cpu, taken_ids;
    struct format_texts formats;
    uint32_t next_id;
    int scratch;
    uint64_t scratch_bytes;
    void *compressor;
    struct text packed;
    struct text reals; /* for written_type_append() */
};

/* The writer takes ownership of `scratch`, an empty file. */
void writer_start(struct writer *writer, int scratch, bool compressed, uint32_t page_size,
                  const char *clock);

/* Finds or adds an instance, and returns its index; -1 past the limits. */
int writer_instance(struct writer *writer, const char *name);

/* Finds or adds a stream; NULL past the limits. */
struct writer_stream *writer_stream(struct writer *writer, uint32_t instance, uint32_t cpu);

/* Metadata about one format. It is stored under `key` as "ID VALUE", unless `value` is NULL. */
struct format_metadata {
    enum text_key key;
    const char *value;
};

/*
 * Stores a format under a new id, or finds an equal format. `wish` is 0, or an id below
 * FIRST_WRITTEN_ID to use if it is free. Returns the id, or -1 past the limits.
 */
int writer_add_format(struct writer *writer, const char *system, struct span text,
                      struct format_metadata entry, unsigned wish);

/*
 * Whether a short record fits the open page. If so, the caller may fill it in before
 * writer_take_room().
 */
static inline bool writer_has_room(const struct writer_stream *stream, uint64_t time, uint32_t size)
{
    return time >= stream->time && !((time - stream->time) >> RECORD_DELTA_BITS) &&
           size <= RECORD_SHORT_MAX && (uintptr_t)stream->end - (uintptr_t)stream->at >= 4 + size;
}

static inline uint8_t *writer_take_room(struct writer_stream *stream, uint64_t time, uint32_t size)
{
    uint32_t header = (uint32_t)(time - stream->time) << RECORD_TYPE_BITS | size / 4;
    uint8_t *at = stream->at;

    stream->time = time;
    stream->at = at + sizeof header + size;
    return mempcpy(at, &header, sizeof header);
}

/*
 * Room for a payload of `size`, a multiple of 4 that is at most WRITER_MAX_PAGE - PAGE_OVERHEAD. A
 * time that goes back is kept, though readers do not sort.
 */
uint8_t *writer_reserve(struct writer *writer, struct writer_stream *stream, uint64_t time,
                        uint32_t size);

/*
 * Marks a loss; `count` is 0 if unknown. If no record follows, a `gap` event is added at `time`, or
 * at the stream's last time if that is later.
 */
void writer_lose(struct writer_stream *stream, uint64_t time, uint64_t count);

/* Returns room for a whole page. Do not mix it with writer_reserve() on one stream. */
void *writer_add_page(struct writer *writer, struct writer_stream *stream);

/* Writes out the stream's pages and frees its buffer. */
void writer_flush_stream(struct writer *writer, struct writer_stream *stream);

/* Writes the whole file to `fd`, which is empty and can be read too. Sets errno if it fails. */
bool writer_finish(struct writer *writer, int fd);

void writer_free(struct writer *writer);

/* The part of writer_free() that frees no memory from util/alloc.h. */
void writer_close_handles(struct writer *writer);
