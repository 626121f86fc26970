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
#define ARENA_STANDBY_NAME "flyrec-standby" /* of the memfd */
#define ARENA_VARIABLE "FLYREC_ARENA"       /* how a launcher names its arena to the program */

#define ARENA_DEFAULT_BYTES (16u << 20)
#define ARENA_MIN_BYTES (128u << 10)
#define ARENA_MAX_RINGS 4096
#define ARENA_MAX_CHANNELS 1024
#define RING_DEFAULT_BYTES (2u << 20)
#define RING_MIN_BYTES (2u * PAGE_BYTES)
#define RING_MAX_BYTES (1u << 30)
#define CHANNEL_NAME_BYTES 64
#define IDENTITY_KEYS 4

/* A writer wakes the collector once this many pages are unread. They are compressed together. */
#define BATCH_PAGES 32

/* Type ids below this are the same in every arena; the rest are slots of the format table. */
#define FIRST_INTERNED_TYPE 16
#define TYPE_FORMAT 1 /* in RING_FORMATS: a system's name, a NUL, a format, a NUL */
#define TYPE_GAP 2    /* written by the collector */
#define TYPE_POINT 3  /* in RING_FORMATS: a trace point's description (shared/events/point.h) */

#define TYPE_DEVICE_RECORD 4 /* the collector writes all TYPE_DEVICE_ events */
#define TYPE_DEVICE_END 5
#define TYPE_DEVICE_GAP 6
#define TYPE_OFF_CPU 7    /* the collector writes this one too, and the next */
#define TYPE_SYSTEM_GAP 8 /* TYPE_GAP among the Linux kernel's events */

enum on_full {
    ON_FULL_WAIT,
    ON_FULL_DROP,
    ON_FULL_OVERWRITE,
};

/* Counters that all processes of a run share. The first number that each gives out is 1. */
enum arena_counter {
    COUNTER_PROCESS,
    COUNTER_COMMAND,
    COUNTER_DEFINITION,
    COUNTER_DEVICE_BUFFER,
    COUNTER_DEVICE_BUFFER_BYTES,
    COUNTER_SLOTS = 6,
};

enum arena_flag {
    ARENA_DISPOSABLE = 1 << 0, /* libflyrec made it; it is removed at a clean exit */
    ARENA_STARVED = 1 << 1,    /* its file system is full, and the user has been told */
    /* The last writer exited cleanly. Any remaining `holds` may be of workers that called _exit. */
    ARENA_ENDED_CLEANLY = 1 << 2,
    ARENA_CAPTURES = 1 << 3,        /* the collector wants code and whole buffers */
    ARENA_HOLDS_LAUNCHES = 1 << 4,  /* a launch must wait until its inputs are recorded */
    ARENA_SCRIBBLED = 1 << 5,       /* a stray write has hit its header, or jammed a ring */
    ARENA_STALLED = 1 << 6,         /* the heartbeat has stopped, and the user has been told */
    ARENA_ALWAYS_WAITS = 1 << 7,    /* writers wait even for a collector that has stalled */
    ARENA_HAS_STALLED = 1 << 8,     /* writers have given up waiting at some time */
    ARENA_OF_WORKER = 1 << 9,       /* a forked worker made it, and those mostly end with _exit */
    ARENA_MAIN_EXITED = 1 << 10,    /* a process other than a worker has exited cleanly */
    ARENA_CRITICAL = 1 << 11,       /* an event of level crit or worse, or an exit with a failure */
    ARENA_CRASHED = 1 << 12,        /* the launcher saw a signal end the program */
    ARENA_HAS_SCOREBOARD = 1 << 15, /* shared/arena/scoreboard.h */
    ARENA_STANDBY = 1 << 16, /* of a program with FLYREC_RECORD=0; see arena_create_standby() */
};

/* The layout is a stored format: never reorder the members. */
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
    uint32_t allocated; /* a launcher made the arena, and allocated all its pages */
    uint32_t creator;   /* a pid */

    uint32_t rings_used;
    uint32_t pages_used;
    uint32_t doorbell; /* futex on which writers wake the collector */
    uint32_t program;  /* the pid of the first traced process */
    uint64_t unplaced; /* events dropped for want of a ring */

    uint32_t channel_slots;
    uint32_t channels_used;
    uint32_t pages_committed; /* used, or promised to a channel */
    uint32_t pages_in_rings;  /* those with a trailer: recovery should find this many */
    uint32_t flags;           /* enum arena_flag */
    uint32_t holds;           /* processes that recorded and have not exited, and frozen channels */
    uint64_t found_dead;      /* real time when a later program first found it unused */
    uint32_t rounds;          /* passes that a launcher has made over all waiting writers */
    uint32_t heartbeat;       /* the collector increments it whenever it makes progress */

    uint64_t counters[COUNTER_SLOTS];
    uint32_t attached_tid, attach_state; /* see override.h; zero in 0.1.0 */
    uint16_t identity[IDENTITY_KEYS];    /* see identity.h; zero in 0.1.0 */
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
    uint64_t owner;    /* the process, from arena_owner_self() */
    uint64_t unplaced; /* this channel's events that were dropped for want of a ring */
    uint32_t state;    /* enum channel_state */
    uint32_t frozen;
    uint32_t sub_buffer_pages;
    uint32_t sub_buffer_count;
    uint32_t promised; /* pages of the pool that only this channel may take */
    uint32_t rings;
    uint32_t pages;           /* in its rings */
    uint32_t knows_overrides; /* the process checks `override`; zero in 0.1.0 */
    uint64_t renamed_at;      /* when the slot was last reused, or 0; older events are another's */
    uint32_t limit;           /* levels below it are kept */
    uint32_t override;        /* see override.h; zero in 0.1.0 */
    char name[CHANNEL_NAME_BYTES];
};

_Static_assert(sizeof(struct arena_channel) == 128, "arena layout");

/* One process's mapping of an arena. The sizes are private copies, safe from stray writes. */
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
    uint64_t inode;    /* not 0 if `path` leads through a descriptor, which the program may close */
    bool is_shared;    /* changes reach the file */
    int lock;          /* the collector's descriptor, or -1 */
    void *writer_lock; /* the mapping that holds a writer's lock; see liveness.h */
    char path[PATH_MAX]; /* empty if it has no file */
};

struct arena_plan {
    uint64_t ring_bytes;
    enum on_full on_full;
    bool collected; /* the caller is the collector: allocate all pages, and take the lock */
    bool disposable;
    uint64_t bytes; /* the arena's size; 0 for the default, or four rings if that is more */
};

enum arena_access {
    ARENA_PRIVATE, /* changes stay in this process */
    ARENA_SHARED,
    ARENA_WRITER, /* shared, and this process is registered as a writer */
};

/* Creates the arena in `directory`. Unless `plan->collected`, this process becomes a writer. */
bool arena_create(struct arena *arena, const char *directory, const struct arena_plan *plan,
                  struct error *error);

/* An arena without a file, which only a core dump can show. Forked children share it. */
bool arena_create_anonymous(struct arena *arena, const struct arena_plan *plan);

/*
 * An arena for a program that records only during a visit (request.h). It is a memfd, which the
 * program keeps open for the collector to find in /proc, and which ends with the program.
 */
bool arena_create_standby(struct arena *arena, const struct arena_plan *plan);

/* Opens the arena's file again, with O_CLOEXEC. Returns like open(). */
int arena_reopen(const struct arena *arena, int flags);

bool arena_open(struct arena *arena, const char *path, enum arena_access access,
                struct error *error);
void arena_close(struct arena *arena);

/* Whether this flyrec knows the version, and the sizes are possible. */
bool arena_header_is_sound(const struct arena_header *header);

/* Offsets in bytes from the start of the arena. */
size_t arena_rings_offset(const struct arena_header *header);
size_t arena_pool_offset(const struct arena_header *header);

/* Allocates the pages of a part of the mapping, so that writing there cannot raise SIGBUS. */
bool arena_populate(const struct arena *arena, void *start, size_t bytes);

/* Whether the rings are a flight recorder's, whose pages are still wanted after they were read. */
static inline bool arena_keeps_history(const struct arena *arena)
{
    /* Relaxed: this flag never changes. */
    return !arena->header->allocated &&
           !(__atomic_load_n(&arena->header->flags, __ATOMIC_RELAXED) & ARENA_STANDBY);
}

/* The policy may change at any time, as collectors attach and leave. */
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
