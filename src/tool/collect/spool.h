// SPDX-License-Identifier: MIT
/*
 * The spool: compressed chunks of all streams, in the order they came. trace.dat gives each stream
 * one extent, so they are sorted into a trace only at the end. A spool whose collector died can
 * still become one; its arena, if that is left, adds the newest events.
 */
#pragma once

#include "shared/arena/arena.h"
#include "tool/collect/packer.h"
#include "tracedat/head.h"
#include "util/map.h"

#define SPOOL_MAX_PAGES (PACKER_CHUNKS * BATCH_PAGES) /* in one spool_add() */

#define SPOOL_NOTE 0x7fffffffu /* a ring number for notes, which older readers skip */

#define FIRST_SYSTEM_RING 0x60000000u /* plus its CPU; these become SYSTEM_INSTANCE's streams */

static inline bool ring_is_systems(uint32_t ring)
{
    return ring - FIRST_SYSTEM_RING < MAX_CPUS;
}

#define SPOOL_PREFIX_BYTES                                                \
    8 /* the checksum and ring number before a chunk, which a trace lacks \
       */

struct spool {
    int fd;
    char *path;
    uint64_t bytes;
    uint64_t arena;
    uint64_t note_bytes; /* the part of `bytes` that notes take */
    size_t notes;        /* counted by the caller; a rewritten spool starts at 0 */
    struct map streams;  /* by ring */
    struct packer packer;
    struct text entries; /* those that are about to be written */
};

bool spool_create(struct spool *spool, const char *path, uint64_t arena, struct error *error);

/*
 * This function and the next three set errno when they fail. `first` puts the stream before the
 * others in the trace.
 */
bool spool_add(struct spool *spool, uint32_t ring, bool first, const struct page *pages,
               size_t count);

/* Adds a note: a page of format descriptions, which a recovery needs and the trace does not get. */
bool spool_add_note(struct spool *spool, const struct page *page);

/* Adds the compressed chunk that begins at that offset of another spool. */
bool spool_copy_chunk(struct spool *spool, const struct spool *from, uint64_t offset, bool first);

/* Writes the whole trace to `fd`, which can be read too. It fills in the head's streams. */
bool spool_join(struct spool *spool, struct trace_head head, int fd);

void spool_close(struct spool *spool);

bool spool_belongs_to(const char *path, uint64_t arena);

/* The id of a spool's arena; 0 if the file is not a spool. */
uint64_t spool_arena_of(const char *path);

/* Whether the spool has notes. Spools of 0.1.0 have them only for the kernel's formats. */
bool spool_has_notes(const char *path, uint64_t arena);

typedef bool spool_visitor(void *context, uint32_t ring, const struct page *pages, size_t count);

/*
 * Calls `visit` for each chunk, until it returns false or a chunk is incomplete or damaged: first
 * the notes, whose ring is SPOOL_NOTE, then the rest. False if `path` is not that arena's spool.
 */
bool spool_replay(const char *path, uint64_t arena, spool_visitor *visit, void *context);
