// SPDX-License-Identifier: MIT
/*
 * The container of any trace.dat file: where its metadata and its streams lie, and what its options
 * say. It trusts nothing in the file. Errors name the file, the offset and the cause.
 */
#pragma once

#include "tracedat/checksum.h"
#include "tracedat/instance.h"
#include "tracedat/metadata.h"
#include "tracedat/timing.h"

#define MIN_PAGE_SIZE 32
#define MAX_PAGE_SIZE (8u << 20)

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_ZSTD,
    COMPRESSION_ZLIB,
};

extern const char *const compression_names[COMPRESSION_ZLIB + 1];

enum part_kind {
    PART_HEADER,
    PART_SECTION, /* in version 6, the bytes that would be that section's contents */
    PART_OPTION,  /* in a compressed section, it has that section's offset */
};

struct file_part {
    enum part_kind kind;
    uint16_t id;
    bool compressed;
    uint64_t offset, size; /* with its header */
};

/* The state of tracedat/verify.c. */
struct block_sums {
    struct block_table table; /* all zero without checksums */
    uint64_t group_offset;    /* of the cached group of sums; 0 before the first is read */
    bool group_is_sound;
    uint32_t group[SUMS_IN_GROUP + 1];
};

struct dat_file {
    const char *path;
    int fd;
    uint64_t bytes;

    unsigned version;
    bool big_endian;
    unsigned long_size; /* sizeof(long) in the kernel, which is the size of a page's `commit` */
    uint32_t page_size;
    enum compression compression;

    struct cpu_extent sections[ID_CMDLINES + 1]; /* by id; the offset is 0 if there is none */
    struct instance *instances;
    size_t instance_count, stream_count;
    struct file_part *parts; /* in the order found */
    size_t part_count;

    uint32_t cpu_count; /* 0 if the file does not say */
    bool has_clock_option;
    struct timing timing;
    uint64_t trace_id;
    uint64_t overrun;        /* events that the kernel's statistics call overwritten or dropped */
    char *uname, *writer;    /* or NULL */
    uint32_t flyrec_version; /* from flyrec's option; 0 if the file has none */
    struct metadata metadata;
    bool lists_streams_ahead; /* the table of streams precedes their data */

    bool has_checksums, head_is_damaged;
    struct block_sums sums;

    struct error problem; /* the first error that did not stop the reading; "" if none */
    bool problem_may_yield;
    bool truncated;
    uint64_t held_bytes;   /* in the buffers of all streams now */
    uint64_t loaded_bytes; /* read from the file so far by all streams */
    struct text packed;
    void *decompressor;
};

/* `path` must outlive the file. Close it after a failure too. */
bool file_open(struct dat_file *file, const char *path, struct error *error);
void file_close(struct dat_file *file);

/* The part of file_close() that frees no memory from util/alloc.h. */
void file_close_handles(struct dat_file *file);

/* The contents of a section from ID_HEADER_INFO to ID_CMDLINES; empty if the file has none. */
bool file_load_section(struct dat_file *file, enum tracedat_id id, struct text *body,
                       struct error *error);

static inline struct cursor file_cursor(const struct dat_file *file, const struct text *body)
{
    return (struct cursor){.at = body->data, .left = body->length, .big_endian = file->big_endian};
}

static inline bool file_has(const struct dat_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->bytes && size <= file->bytes - offset;
}

bool file_read(const struct dat_file *file, uint64_t offset, void *data, size_t size,
               struct error *error);

bool file_read_chunk_header(const struct dat_file *file, uint64_t offset,
                            struct chunk_header *chunk, struct error *error);

/* Replaces the contents of `out` with those of the chunk, which may be up to `limit` bytes. */
bool file_unpack(struct dat_file *file, uint64_t offset, struct chunk_header chunk, size_t limit,
                 struct text *out, struct error *error);

void file_blame(const struct dat_file *file, uint64_t offset, struct error *error,
                const char *format, ...) PRINTF_LIKE(4, 5);

/* Sets the error and is false, like fail(). */
#define file_damaged(...) (file_blame(__VA_ARGS__), false)

/* Records the error as the file's `problem`, unless there already is one. */
void file_note(struct dat_file *file, const struct error *error);

/* Like file_note(), for a checksum mismatch: a later file_note(), which says more, replaces it. */
void file_note_provisionally(struct dat_file *file, const struct error *error);

/* A name for the id of a section or an option; NULL if it has none. */
const char *tracedat_id_name(unsigned id);
