// SPDX-License-Identifier: MIT
/*
 * The arena: one file in shared memory that holds the rings of a run and outlives its processes.
 * In order: the header, the tables of format ids, of rings and of channels, a spare page, the pool
 * of pages. Device buffers (shared/arena/device_buffer.h) may follow.
 */
#pragma once

#include "shared/base/basics.h"
#include "shared/ring/ring.h"

#include <limits.h>

#define ARENA_MAGIC 0x414e455241594c46ull /* "FLYARENA" */
#define ARENA_VERSION 2
#define ARENA_SUFFIX ".arena"
#define ARENA_VARIABLE "FLYREC_ARENA" /* how a launcher names its arena to the program */

#define ARENA_DEFAULT_BYTES (16u << 20)
#define ARENA_MIN_BYTES (128u << 10)
#define ARENA_MAX_RINGS 4096
#define ARENA_MAX_CHANNELS 1024
#define RING_DEFAULT_BYTES (2u << 20)
#define RING_MIN_BYTES (2u * PAGE_BYTES)
#define RING_MAX_BYTES (1u << 30)
#define CHANNEL_NAME_BYTES 64
#define IDENTITY_KEYS 4

/* A writer calls the collector once this many pages wait, and they are compressed together. */
#define BATCH_PAGES 32

/* Type ids below this are the same in every arena; the rest are slots of the format table. */
#define FIRST_INTERNED_TYPE 16
#define TYPE_FORMAT 1 /* in RING_FORMATS: a system's name, a NUL, a format, a NUL */
#define TYPE_GAP 2    /* written by the collector */
#define TYPE_POINT 3  /* in RING_FORMATS: a trace point's description (shared/events/point.h) */

#define TYPE_DEVICE_RECORD 4 /* this and the next two are written by the collector */
#define TYPE_DEVICE_END 5
#define TYPE_DEVICE_GAP 6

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
    COUNTER_DEVICE_BUFFER,
    COUNTER_DEVICE_BUFFER_BYTES,
    COUNTER_SLOTS = 6,
};

enum arena_flag {
    ARENA_DISPOSABLE = 1 << 0, /* a library's: it goes at a clean exit */
    ARENA_STARVED = 1 << 1,    /* its file system is full, and the user has been told */
    /* Its last writer exited; those that still hold it may only have called _exit. */
    ARENA_ENDED_CLEANLY = 1 << 2,
    ARENA_CAPTURES = 1 << 3,       /* its collector wants programs, and buffers whole */
    ARENA_HOLDS_LAUNCHES = 1 << 4, /* and a launch's inputs before it runs */
    ARENA_SCRIBBLED = 1 << 5,      /* a stray write has hit its header, or jammed a ring */
    ARENA_STALLED = 1 << 6,      /* its collector has been silent for long, and the user is told */
    ARENA_ALWAYS_WAITS = 1 << 7, /* writers wait even for a collector that has stalled */
    ARENA_HAS_STALLED = 1 << 8,  /* writers have given up waiting at some time */
    ARENA_OF_WORKER = 1 << 9,    /* a forked worker made it, and those mostly end with _exit */
    ARENA_MAIN_EXITED = 1 << 10, /* a process that is no such worker has exited cleanly */
    ARENA_CRITICAL = 1 << 11,    /* an event of level crit or worse, or an exit with a failure */
    ARENA_CRASHED = 1 << 12,     /* the launcher saw a signal end the program */
    ARENA_HAS_SCOREBOARD = 1 << 15, /* shared/arena/scoreboard.h */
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
    uint32_t allocated; /* a launcher made it, with memory behind all pages */
    uint32_t creator;   /* a pid */

    uint32_t rings_used;
    uint32_t pages_used;
    uint32_t doorbell; /* futex: writers call the collector */
    uint32_t program;  /* the pid of the first traced process */
    uint64_t unplaced; /* events dropped for want of a ring */

    uint32_t channel_slots;
    uint32_t channels_used;
    uint32_t pages_committed; /* used, or promised to a channel */
    uint32_t pages_in_rings;  /* counted once they have a trailer, so a scan should find so many */
    uint32_t flags;           /* enum arena_flag */
    uint32_t holds;           /* processes that recorded and have not exited, and frozen channels */
    uint64_t found_dead;      /* real time, when a later program first saw it without users */
    uint32_t rounds;          /* of a launcher, which serves every waiting writer in each */
    uint32_t heartbeat;       /* a collector counts here whenever it gets some work done */

    uint64_t counters[COUNTER_SLOTS];
    uint32_t attached_tid, attach_state; /* shared/arena/override.h; zero in 0.1.0, like the next */
    uint16_t identity[IDENTITY_KEYS];    /* shared/arena/identity.h */
    char host[64];
    char spool[3840]; /* the collector's spool file, if it has one */
};

_Static_assert(sizeof(struct arena_header) == PAGE_BYTES, "arena layout");
_Static_assert(offsetof(struct arena_header, counters) == 128, "arena layout");
_Static_assert(offsetof(struct arena_header, host) == 192, "arena layout");

enum channel_state {
    CHANNEL_UNREADY,
    CHANNEL_OPEN,
    CHANNEL_CLOSED,
    CHANNEL_EXITED, /* its process ended cleanly */
};

/* One process's channel; a later process may take it over, with its rings. Never reorder. */
struct arena_channel {
    uint64_t owner;    /* like a ring's */
    uint64_t unplaced; /* its share of the header's */
    uint32_t state;    /* enum channel_state */
    uint32_t frozen;
    uint32_t sub_buffer_pages;
    uint32_t sub_buffer_count;
    uint32_t promised; /* pages of the pool that only this channel may take */
    uint32_t rings;
    uint32_t pages;           /* in its rings */
    uint32_t knows_overrides; /* its process does; zero in 0.1.0, like `renamed_at` and `loan` */
    uint64_t renamed_at; /* older events in its rings are those of channels that had it before */
    uint32_t limit;      /* levels below it are kept */
    uint32_t override;   /* shared/arena/override.h */
    char name[CHANNEL_NAME_BYTES];
};

_Static_assert(sizeof(struct arena_channel) == 128, "arena layout");

/* One process's view. The sizes are private copies: the header may be scribbled on. */
struct arena {
    struct arena_header *header;
    uint64_t *formats;
    struct ring *rings;
    struct arena_channel *channels;
    struct page_pool pool;
    uint32_t format_slots;
    uint32_t ring_slots;
    uint32_t channel_slots;
    uint64_t id;
    size_t bytes;
    bool is_shared;      /* changes reach the file */
    int lock;            /* the collector's descriptor, or -1 */
    void *writer_lock;   /* a writer's; see shared/arena/liveness.h */
    char path[PATH_MAX]; /* empty if it has no file */
};

struct arena_plan {
    uint64_t ring_bytes;
    enum on_full on_full;
    bool collected; /* the caller will drain it: allocate it all now, and hold its lock */
    bool disposable;
    uint64_t bytes; /* of the whole; 0 for the default, or four rings if that is more */
};

enum arena_access {
    ARENA_PRIVATE, /* changes stay in this process */
    ARENA_SHARED,
    ARENA_WRITER, /* shared, and this process is present in it */
};

/* Creates it in `directory`. Unless it is to be collected, this process is present in it. */
bool arena_create(struct arena *arena, const char *directory, const struct arena_plan *plan,
                  struct error *error);

/* One without a file, which only a core dump can show. Forked children share it. */
bool arena_create_anonymous(struct arena *arena, const struct arena_plan *plan);

bool arena_open(struct arena *arena, const char *path, enum arena_access access,
                struct error *error);
void arena_close(struct arena *arena);

/* Whether this flyrec knows the version, and the sizes are possible. */
bool arena_header_is_sound(const struct arena_header *header);

/* From the start of the arena. */
size_t arena_rings_offset(const struct arena_header *header);
size_t arena_pool_offset(const struct arena_header *header);

/* Puts memory behind a part of the mapping, so that writing there cannot raise SIGBUS. */
bool arena_populate(const struct arena *arena, void *start, size_t bytes);

/* It may change at any time, as collectors come and go. */
static inline enum on_full arena_on_full(const struct arena *arena)
{
    /* Relaxed: it guards no data. */
    return __atomic_load_n(&arena->header->on_full, __ATOMIC_RELAXED);
}

/* Tells writers that the collector is at work, however slowly, and so is worth waiting for. */
static inline void arena_heartbeat(struct arena_header *header)
{
    /* Relaxed, as in collector_wait_goes_on(): neither guards any data. */
    __atomic_fetch_add(&header->heartbeat, 1, __ATOMIC_RELAXED);
    if (__atomic_load_n(&header->flags, __ATOMIC_RELAXED) & ARENA_STALLED)
        __atomic_fetch_and(&header->flags, ~(uint32_t)ARENA_STALLED, __ATOMIC_RELAXED);
}

uint32_t arena_rings_used(const struct arena *arena);
uint32_t arena_channels_used(const struct arena *arena);
