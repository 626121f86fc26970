// SPDX-License-Identifier: MIT
/*
 * A device buffer holds the trace points that one device writes for one process. It lies in the
 * arena's file, after the arena, so the collector can read it even if the process hangs or dies. In
 * order, it has this header, a region for the device's records, and one for the ends of launches.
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

/* The layout is a stored format: never reorder the members. */
struct device_buffer_header {
    uint64_t magic; /* written last */
    uint32_t version;
    uint32_t shards, slots;
    uint32_t busy;                /* launches that have not ended, and attached regions */
    uint64_t owner;               /* the process, from arena_owner_self() */
    uint64_t host_ticks, host_ns; /* simultaneous readings, to convert FLYREC_CLOCK_HOST */
    uint64_t clock_hz;            /* of FLYREC_CLOCK_DEVICE */
    struct page_owner writer;
    uint32_t ends_taken;
    struct region_progress taken; /* what a collector has moved into its spool */
};

/* In the `format` of an end record: the launch has a `launch` event, which waits for this end. */
#define END_IS_AWAITED 1

struct device_buffer {
    struct device_buffer_header *header;
    struct device_region records, ends;
    uint64_t offset, bytes; /* in the file */
};

/* The buffer is smaller than `bytes` if space is short. This sets the header's sizes and magic. */
bool device_buffer_create(struct device_buffer *buffer, const struct arena *arena, uint64_t bytes,
                          struct device_buffer_header header, struct error *error);

/* The number of device buffers, and the offsets in the file between which they lie. */
uint64_t device_buffers_made(const struct arena *arena);
uint64_t device_buffers_start(const struct arena *arena);
uint64_t device_buffers_end(const struct arena *arena);

/* False unless a readable device buffer begins at `offset`. `fd` is the arena's file. */
bool device_buffer_open(struct device_buffer *buffer, int fd, uint64_t offset,
                        enum arena_access access);

/* Frees the pages of a device buffer that nobody writes or reads any more. */
void device_buffer_discard(const struct device_buffer *buffer);

void device_buffer_close(struct device_buffer *buffer);
