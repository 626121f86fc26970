// SPDX-License-Identifier: MIT
/*
 * The arena: one file in shared memory that holds the rings of a run and outlives its processes.
 * In order: the header, the table of format ids, the table of rings, the pool of pages.
 */
#pragma once

#include "base/basics.h"
#include "ring/ring.h"

#include <limits.h>

#define ARENA_MAGIC 0x414e455241594c46ull /* "FLYARENA" */
#define ARENA_VERSION 1
#define ARENA_SUFFIX ".arena"
#define ARENA_VARIABLE "FLYREC_ARENA" /* how a launcher names its arena to the program */

#define ARENA_DEFAULT_BYTES (16u << 20)
#define RING_DEFAULT_BYTES (2u << 20)
#define RING_MIN_BYTES (2u * PAGE_BYTES)
#define RING_MAX_BYTES (1u << 30)

/* A writer calls the collector once this many pages wait, and they are compressed together. */
#define BATCH_PAGES 32

/* Type ids below this are the same in every arena; the rest are slots of the format table. */
#define FIRST_INTERNED_TYPE 16
#define TYPE_FORMAT 1 /* in RING_FORMATS: a system's name, a NUL, a format, a NUL */
#define TYPE_GAP 2    /* written by the collector */

enum on_full {
    ON_FULL_WAIT,
    ON_FULL_DROP,
    ON_FULL_OVERWRITE,
};

/* Run-wide numbers, each from 1. */
enum arena_counter {
    COUNTER_PROCESS,
    COUNTER_COMMAND,
    COUNTER_DEFINITION,
    COUNTER_SLOTS = 8,
};

/* Stored: never reorder. */
struct arena_header {
    uint64_t magic;
    uint32_t version;
    uint32_t format_slots;
    uint32_t ring_slots;
    uint32_t page_count;
    uint64_t id;
    uint64_t created;          /* on the trace's clock */
    uint64_t created_realtime; /* the same moment, since 1970 */
    uint32_t ring_page_limit;
    uint32_t on_full;   /* enum on_full; becomes ON_FULL_OVERWRITE when nobody drains any more */
    uint32_t allocated; /* all pages have memory behind them already */
    uint32_t creator;   /* a pid */

    uint32_t rings_used;
    uint32_t pages_used;
    uint32_t doorbell; /* futex: writers call the collector */
    uint32_t program;  /* the pid of the first traced process */
    uint64_t unplaced; /* events dropped for want of a ring */
    uint64_t spare[5];

    uint64_t counters[COUNTER_SLOTS];
    char host[64];
    char spool[3840]; /* the collector's spool file, if it has one */
};

_Static_assert(sizeof(struct arena_header) == PAGE_BYTES, "arena layout");
_Static_assert(offsetof(struct arena_header, counters) == 128, "arena layout");

/* One process's view. The sizes are private copies: the header may be scribbled on. */
struct arena {
    struct arena_header *header;
    uint64_t *formats;
    struct ring *rings;
    struct page_pool pool;
    uint32_t format_slots;
    uint32_t ring_slots;
    uint64_t id;
    size_t bytes;
    int lock; /* the collector's descriptor, or -1 */
    char path[PATH_MAX];
};

struct arena_plan {
    uint64_t ring_bytes;
    enum on_full on_full;
    bool collected; /* the caller will drain it: allocate it all now, and hold its lock */
};

enum arena_access {
    ARENA_SHARED,
    ARENA_PRIVATE, /* changes stay in this process */
};

/* The folder of this user's arenas: $FLYREC_DIR or a private one in /dev/shm, made if need be. */
bool arena_directory(char path[static PATH_MAX], struct error *error);

bool arena_create(struct arena *arena, const struct arena_plan *plan, struct error *error);
bool arena_open(struct arena *arena, const char *path, enum arena_access access,
                struct error *error);
void arena_close(struct arena *arena);

/* Whether the process that created the arena to drain it is still there. */
bool arena_has_collector(const struct arena *arena);

/* Puts memory behind a part of the mapping, so that writing there cannot raise SIGBUS. */
bool arena_populate(const struct arena *arena, void *start, size_t bytes);

uint32_t arena_rings_used(const struct arena *arena);

/* What a ring's `owner` holds: this process's pid, and above it the namespace that pid is in. */
uint64_t arena_owner_self(void);

/* False only where that is certain; `self` is from arena_owner_self(). */
bool arena_owner_lives(uint64_t owner, uint64_t self);
