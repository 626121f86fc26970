// SPDX-License-Identifier: MIT
/* Reads an arena's rings as streams of pages, and checks every record against its format. */
#pragma once

#include "shared/arena/arena.h"
#include "shared/ring/reader.h"
#include "tool/collect/device_stream.h"
#include "tool/collect/format_registry.h"
#include "tool/collect/kernel/streams.h"
#include "tool/collect/page_queue.h"
#include "tool/collect/spool.h"
#include "tracedat/event.h"

#define NO_RING UINT32_MAX
#define FIRST_KERNEL_RING 0x40000000u /* plus its CPU */
#define FIRST_OFF_CPU_RING 0x50000000u
#define OFF_CPU_RINGS 64
#define FIRST_DEVICE_BUFFER_RING 0x80000000u /* plus the granule that it begins at */

static inline bool ring_is_device_buffer(uint32_t ring)
{
    return ring >= FIRST_DEVICE_BUFFER_RING && ring != NO_RING;
}

static inline bool ring_is_kernels(uint32_t ring)
{
    return ring - FIRST_KERNEL_RING < KERNEL_MAX_CPUS;
}

/* Whether the collector itself writes the stream, from what the Linux kernel tells it. */
static inline bool ring_is_queued(uint32_t ring)
{
    return ring - FIRST_OFF_CPU_RING < OFF_CPU_RINGS || ring_is_systems(ring);
}

struct drain_source;

struct drain_stream {
    struct drain *drain;
    const struct drain_source *source; /* see drain_source.h */
    uint32_t ring; /* NO_RING for the stream that reports events that found no ring */
    enum ring_kind kind;
    struct ring_reader reader;
    struct device_stream *device_buffer; /* used instead of `reader` for a device buffer */
    struct page_queue queue;             /* likewise, if ring_is_queued() */
    uint64_t released;                   /* the position's sequence at the last release */
    uint64_t last_sequence; /* the last page to read, if damage put times in the future */
    bool ended;
    uint64_t overwritten;   /* events */
    uint64_t complete_from; /* no event after this time was overwritten */
    const char *channel;    /* the channel of the overwritten events, if known */
};

struct drain {
    struct arena *arena;
    struct formats formats;
    struct format_registry registry; /* fills `formats` */
    struct drain_stream **streams;   /* in the order found */
    size_t count;
    struct drain_stream **by_ring;
    uint64_t end_time;                      /* 0 until drain_end() */
    uint64_t latest;                        /* the time of the latest event read */
    uint64_t events, calls, messages, lost; /* in the pages read so far */
    uint64_t overwritten;                   /* the part of `lost` that was overwritten */
    uint64_t damaged_pages;
    uint64_t unplaced, dropped_at; /* for drain_last_drop() */
    struct device_buffer_context
        device_buffers; /* its `arena` may be set to the file that an image is of */
    uint64_t device_buffers_found, device_lost;
    uint64_t owners_checked;       /* the time of the last check_owners() */
    struct map device_streams;     /* by ring */
    struct kernel_streams *kernel; /* or NULL */
    struct map kernel_cpus;        /* the streams of the kernel's CPUs, by ring */
    struct {
        uint64_t overwritten, damaged_pages;
    } kernel_counted;                    /* the kernel's part of the totals above */
    struct map queued_streams;           /* by ring */
    size_t queued_pages;                 /* the limit of each one's queue; set by the caller */
    uint64_t system_events, system_lost; /* their part of `events` and `lost` */
    /* Unless `window_end` is 0, trace points outside this time range are left out. */
    uint64_t window_start, window_end;
    /*
     * Optional. Called for every event except trace points, call entries and successful exits. The
     * events come unordered, and without owner or fragments.
     */
    void (*observe)(void *context, const struct event *event);
    void *context;
};

struct drain *drain_create(struct arena *arena);
void drain_destroy(struct drain *drain);

/* Adds the kernel's events. `kernel` must outlive the drain's last read. */
void drain_add_kernel(struct drain *drain, struct kernel_streams *kernel);

/* Where to add the events of a ring that ring_is_queued(). */
struct page_queue *drain_queue_of(struct drain *drain, uint32_t ring);

/* Whether some of that time lies in the window of --delay and --duration. */
static inline bool drain_window_meets(const struct drain *drain, uint64_t from, uint64_t to)
{
    return !drain->window_end || (to >= drain->window_start && from < drain->window_end);
}

/*
 * The time up to which a round of reading that begins now will have all events. Call it before
 * reading any ring: an event that the round misses was published later, and so were its effects.
 */
uint64_t drain_round_limit(const struct drain *drain);

/* Picks up new rings, device buffers and formats. */
void drain_refresh(struct drain *drain);

/*
 * When the tracer last dropped an event, or 0. A stream shows a drop only at its next event, which
 * may never come.
 */
uint64_t drain_last_drop(struct drain *drain);

/* Whether the ring's writer has asked to be drained since this was last called. */
bool drain_take_request(struct drain_stream *stream);

/*
 * How many pages to read after such a request, up to SPOOL_MAX_PAGES. It leaves a few that would
 * make a small chunk, unless the writer may need their room.
 */
size_t drain_pages_due(const struct drain_stream *stream);

/* Whether a device may be writing. A device cannot wake the collector, so it must be polled. */
bool drain_has_busy_device_buffer(const struct drain *drain);

/*
 * How long the collector may sleep, up to `at_most`. Kernel rings cannot wake it, so they are
 * polled.
 */
uint64_t drain_poll_timeout_ns(const struct drain *drain, uint64_t at_most);

/* Whether a launch with trace points was still running at the last sweep of its device buffer. */
bool drain_has_open_launch(const struct drain *drain);

/*
 * The stream for a spooled page's ring, even if the arena no longer has it. NULL for an invalid
 * ring.
 */
struct drain_stream *drain_stream_of(struct drain *drain, uint32_t ring);

/* Like ring_read(). After drain_end(), a stream that ends in a loss gets a last page to say so. */
bool drain_read(struct drain_stream *stream, enum ring_reach reach, struct page *out);

/* Hands the pages that have been read back to the writer, and wakes it. */
void drain_release(struct drain_stream *stream);

/* Counts a page that an earlier collector has spooled, and resumes the stream after it. */
void drain_skip(struct drain_stream *stream, const struct page *taken);

/* After drain_end(): tells the user if stray writes, or a stall of ours, have cost events. */
void drain_say_damage(const struct drain *drain);

/* Tells the writers not to wait any more. */
void drain_give_up(struct drain *drain);

/* Begins the final pass. Events that running writers add after `time` may be left unread. */
void drain_end(struct drain *drain, uint64_t time);
