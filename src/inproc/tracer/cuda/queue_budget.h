// SPDX-License-Identifier: MIT
/*
 * Keeps flyrec's events and copies from blocking the program in the driver's queues.
 *
 * Any kernel may be waiting for work that the program has yet to queue, and what flyrec has queued
 * after it cannot be withdrawn. So flyrec has only a small budget of entries in each stream, and
 * leaves one of the device's hardware queues free of them.
 */
#pragma once

#include "inproc/tracer/cuda/waiting.h"

/* Of a queue of 1,024 entries, this leaves 1,000 launches and a few events to the program. */
#define STREAM_SHARE 20

/* Whether the program has made so many streams that two may share a hardware queue. */
extern bool queues_may_be_shared;

void queue_budget_note_stream(void);

/* The two halves of stream_make_room(). */
static ALWAYS_INLINE bool stream_has_room(const struct cuda_stream *stream, unsigned entries)
{
    return stream->entries + entries <= STREAM_SHARE && !PEEK(queues_may_be_shared);
}

bool stream_wait_for_room(struct cuda_stream *stream, unsigned entries, enum wait_timeout timeout);

/*
 * Whether flyrec may put `entries` more into the stream. If the budget is spent, waits for earlier
 * entries to end, as stream_wait_for() does. Needs the stream's lock.
 */
static inline bool stream_make_room(struct cuda_stream *stream, unsigned entries,
                                    enum wait_timeout timeout)
{
    return stream_has_room(stream, entries) || stream_wait_for_room(stream, entries, timeout);
}
