// SPDX-License-Identifier: MIT
/* Waits for the device: those that the program makes, and those that flyrec makes of itself. */
#pragma once

#include "inproc/tracer/cuda/watch.h"

/*
 * Ahead of a call that is sure to wait for the commands before `limit`, in one stream or else in
 * the whole context: records their ends one by one. If the call then hangs, the trace shows at
 * which.
 */
void wait_along(struct context *context, struct stream *stream, uint64_t limit);

enum patience {
    FOR_A_MOMENT, /* for what the user has not asked for */
    FOR_LONG,     /* but only a moment for a kernel that seems to wait for the host */
    TO_THE_LIMIT, /* whatever the kernel */
};

/*
 * Waits until the stream's first `count` watches have ended, well or not, for as long as it moves.
 * A kernel may be waiting for the program, and nothing shows that. So it gives up when the stream
 * stands still, and no wait is tried again until it has moved. Needs the stream's lock.
 */
bool stream_wait_for(struct stream *stream, uint64_t count, enum patience patience);

/* The same, for all that is in the stream. */
bool stream_drain(struct stream *stream, enum patience patience);

/* Gives what is under way in a context, or with NULL in any, a while to end. Returns whether it
 * has. */
bool wait_a_little(struct context *context, enum patience patience);

/* Has that done at exit, so that the last commands have their times too. */
void wait_at_exit(void);
