// SPDX-License-Identifier: MIT
/*
 * An outlet is where one device's trace points leave one process. It lies in the arena's file,
 * behind the arena, so the collector reads it whatever becomes of the process. In order: this
 * header, a region for the device's records, and one for the ends of launches.
 */
#pragma once
#include "shared/arena/arena.h"
#include "shared/arena/region.h"

#define DEVICE_BUFFER_MAGIC 0x54454c54554f4c46ull /* "FLOUTLET" */
#define DEVICE_BUFFER_VERSION 1
#define DEVICE_BUFFER_GRANULE (256u << 10) /* each begins at a multiple of it */
#define DEVICE_BUFFER_END_SLOTS 2048

/* How far a reader has come in a region. */
struct region_progress {
    uint32_t records[REGION_MAX_SHARDS], dropped[REGION_MAX_SHARDS];
};

/* Stored: never reorder. */
struct device_buffer_header {
    uint64_t magic; /* written last */
    uint32_t version;
    uint32_t shards, slots;
    uint32_t busy;                /* launches that have not ended, and attached regions */
    uint64_t owner;               /* like a ring's */
    uint64_t host_ticks, host_ns; /* one moment, for FLYREC_CLOCK_HOST */
    uint64_t clock_hz;            /* of FLYREC_CLOCK_DEVICE */
    struct page_owner writer;
    uint32_t ends_taken;
    struct region_progress taken; /* into a spool, by a collector */
};

/* In the `format` of an end: the launch has a `launch` event, which waits for it. */
#define END_IS_AWAITED 1

struct device_buffer {
    struct device_buffer_header *header;
    struct device_region records, ends;
    uint64_t offset, bytes; /* in the file */
};

/* It may get less than `bytes`, as an arena may. The header lacks only its sizes and its magic. */
bool device_buffer_create(struct device_buffer *device_buffer, const struct arena *arena,
                          uint64_t bytes, struct device_buffer_header header, struct error *error);

/* How many have been made; and the part of the file that they lie in. */
uint64_t device_buffers_made(const struct arena *arena);
uint64_t device_buffers_start(const struct arena *arena);
uint64_t device_buffers_end(const struct arena *arena);

/* False unless one that this flyrec can read begins there. `fd` is the arena's. */
bool device_buffer_open(struct device_buffer *device_buffer, int fd, uint64_t offset,
                        enum arena_access access);

/* Gives back the memory of one that nobody writes or reads any more. */
void device_buffer_discard(const struct device_buffer *device_buffer);

void device_buffer_close(struct device_buffer *device_buffer);
