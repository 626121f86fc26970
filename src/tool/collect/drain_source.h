// SPDX-License-Identifier: MIT
/* What the files of the drain share. Each kind of stream has a table of methods, its *source*. */
#pragma once

#include "tool/collect/drain.h"

struct drain_source {
    bool (*read)(struct drain_stream *stream, enum ring_reach reach, struct page *out);
    bool (*take_request)(struct drain_stream *stream);
    void (*release)(struct drain_stream *stream); /* optional */
    void (*skip)(struct drain_stream *stream, const struct page *taken);
};

/* The stream's kind is RING_EVENTS. */
struct drain_stream *drain_add_stream(struct drain *drain, uint32_t ring,
                                      const struct drain_source *source);

/* Each of these finds or adds the stream of a ring. The first returns NULL for an invalid one. */
struct drain_stream *drain_stream_of_ring(struct drain *drain, uint32_t ring);
struct drain_stream *drain_stream_of_device_buffer(struct drain *drain, uint32_t ring);
struct drain_stream *drain_stream_of_cpu(struct drain *drain, uint32_t ring);
struct drain_stream *drain_queued_stream(struct drain *drain, uint32_t ring);

/* The parts of drain_refresh(). */
void drain_refresh_rings(struct drain *drain);
void drain_refresh_device_buffers(struct drain *drain);
void drain_refresh_kernel(struct drain *drain);

/* Adds the stream that reports the events that found no ring. */
void drain_add_unplaced(struct drain *drain);

/* The two callbacks of a struct ring_reader, whose context is the drain. They count the events. */
bool drain_accept_record(void *context, const struct record *record);
uint32_t drain_accept_records(void *context, struct page_cursor *cursor);

/* Calls `read` until a page has something in the time window, and counts that page's loss. */
bool drain_read_in_window(struct drain_stream *stream, enum ring_reach reach, struct page *out,
                          bool (*read)(struct drain_stream *, enum ring_reach, struct page *));

/* Methods that several sources have. The second also counts pages that are missing before it. */
void drain_skip_records(struct drain_stream *stream, const struct page *taken);
void drain_skip_ring_page(struct drain_stream *stream, const struct page *taken);
