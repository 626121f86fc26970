// SPDX-License-Identifier: MIT
/* The rings of an arena as streams of pages whose every record has been checked. */
#pragma once

#include "shared/arena/arena.h"
#include "shared/ring/reader.h"
#include "tool/collect/device_stream.h"
#include "tool/collect/format_registry.h"
#include "tool/collect/kernel/streams.h"
#include "tracedat/event.h"

#define NO_RING UINT32_MAX
#define FIRST_KERNEL_RING 0x40000000u        /* plus its CPU */
#define FIRST_DEVICE_BUFFER_RING 0x80000000u /* plus the granule that it begins at */

static inline bool ring_is_device_buffer(uint32_t ring)
{
    return ring >= FIRST_DEVICE_BUFFER_RING && ring != NO_RING;
}

static inline bool ring_is_kernels(uint32_t ring)
{
    return ring - FIRST_KERNEL_RING < KERNEL_MAX_CPUS;
}

struct drain_stream {
    struct drain *drain;
    uint32_t ring; /* NO_RING for the stream that reports events that found no ring */
    enum ring_kind kind;
    struct ring_reader reader;
    struct device_stream *device_buffer; /* in place of that, for a device's */
    uint64_t released;                   /* the position's sequence at the last release */
    uint64_t last_sequence;              /* to be read, if damage has put its times in the future */
    bool ended;
    uint64_t overwritten;   /* events */
    uint64_t complete_from; /* none after this time was */
    const char *channel;    /* whose they were, if that is known */
};

struct drain {
    struct arena *arena;
    struct formats formats;
    struct format_registry registry; /* fills `formats` */
    struct drain_stream **streams;   /* in the order found */
    size_t count;
    struct drain_stream **by_ring;
    uint64_t end_time;                      /* 0 until drain_end() */
    uint64_t latest;                        /* time of any event */
    uint64_t events, calls, messages, lost; /* in the pages read so far */
    uint64_t overwritten;                   /* of the lost */
    uint64_t damaged_pages;
    uint64_t unplaced, dropped_at; /* for drain_last_drop() */
    struct device_buffer_context
        device_buffers; /* its `arena` may be set to the file that an image is of */
    uint64_t device_buffers_found, device_lost;
    uint64_t owners_checked;       /* when */
    struct map device_streams;     /* by ring */
    struct kernel_streams *kernel; /* or NULL */
    struct map kernel_cpus;        /* their streams, by ring */
    struct {
        uint64_t overwritten, damaged_pages;
    } kernel_counted; /* in the figures above */
    /* If the second is set, channels' events outside are left out. */
    uint64_t window_start, window_end;
    /*
     * Optional. Sees all but messages, and calls that went well: unordered, and without owner or
     * fragments.
     */
    void (*observe)(void *context, const struct event *event);
    void *context;
};

struct drain *drain_create(struct arena *arena);
void drain_destroy(struct drain *drain);

/* Reads the kernel's events too. They must outlive the drain's last read. */
void drain_add_kernel(struct drain *drain, struct kernel_streams *kernel);

/*
 * The time up to which a round that begins now will have all events; so ask before any ring is
 * read. An event that the round misses was published after that, and whatever it caused is later
 * too.
 */
uint64_t drain_round_limit(const struct drain *drain);

/* Adds the rings, and learns the formats, that are new. */
void drain_refresh(struct drain *drain);

/*
 * When the tracer last dropped an event, or 0. The streams tell of that only with the next event in
 * the same ring, which may never come.
 */
uint64_t drain_last_drop(struct drain *drain);

/* Whether the ring's writer has asked to be drained since this was last called. */
bool drain_take_call(struct drain_stream *stream);

/* Whether a device may be writing. It cannot call, so it has to be looked after. */
bool drain_has_busy_device_buffer(const struct drain *drain);

/* How long the kernel's rings may be left alone, since they cannot call; or else `at_most`. */
uint64_t drain_patience(const struct drain *drain, uint64_t at_most);

/* Whether a launch with trace points had not ended when its outlet was last looked at. */
bool drain_has_open_launch(const struct drain *drain);

/* For spooled pages, even of a ring that has none left in the arena. NULL for a wild number. */
struct drain_stream *drain_stream_of(struct drain *drain, uint32_t ring);

/* Like ring_read(). After drain_end(), a stream that ends in a loss gets a last page to say so. */
bool drain_read(struct drain_stream *stream, enum ring_reach reach, struct page *out);

/* Hands the pages that have been read back to the writer, and wakes it. */
void drain_release(struct drain_stream *stream);

/*
 * Counts, and goes on from behind, a page that an earlier collector had already taken from this
 * stream.
 */
void drain_skip(struct drain_stream *stream, const struct page *taken);

/* After drain_end(): tells the user if stray writes, or a stall of ours, have cost events. */
void drain_say_damage(const struct drain *drain);

/* Tells the writers not to wait any more. */
void drain_give_up(struct drain *drain);

/* No more is to come: what writers that are still alive add after `time` may be left behind. */
void drain_end(struct drain *drain, uint64_t time);
