// SPDX-License-Identifier: MIT
/*
 * Keeps flyrec's events and copies from blocking the program in the driver's queues.
 *
 * Any kernel may be waiting for something that the program has yet to queue, and what flyrec has
 * put behind it cannot be taken back. So flyrec has only a small share of each stream's queue, and
 * it leaves one of the device's hardware queues free of its entries.
 */
#pragma once

#include "inproc/tracer/cuda/waiting.h"

/* Of a queue of 1,024 entries, this leaves 1,000 launches and a few events to the program. */
#define STREAM_SHARE 20

/* Whether the program has made so many streams that two may share a hardware queue. */
extern bool queues_may_be_shared;

void room_note_new_stream(void);

/* The two halves of stream_make_room(). */
static ALWAYS_INLINE bool stream_has_room(const struct stream *stream, unsigned entries)
{
    return stream->entries + entries <= STREAM_SHARE && !PEEK(queues_may_be_shared);
}

bool stream_wait_for_room(struct stream *stream, unsigned entries, enum patience patience);

/*
 * Whether flyrec may put so many more entries into the stream. If its share is spent, it waits for
 * earlier ones to end, as stream_wait_for() does. Needs the stream's lock.
 */
static inline bool stream_make_room(struct stream *stream, unsigned entries, enum patience patience)
{
    return stream_has_room(stream, entries) || stream_wait_for_room(stream, entries, patience);
}
