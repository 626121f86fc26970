// SPDX-License-Identifier: MIT
/* Waiting for the device, both ahead of the program's own waits and for flyrec's purposes. */
#pragma once

#include "inproc/tracer/cuda/watch.h"

/*
 * Call before the program waits for the commands with ids below `limit`, in `stream` or (if NULL)
 * the whole context. It records their ends one by one, so that a hang shows the stuck command.
 */
void wait_recording_ends(struct context *context, struct cuda_stream *stream, uint64_t limit);

enum wait_timeout {
    WAIT_SHORT, /* for work that the user has not asked for */
    WAIT_LONG,  /* but short for a kernel that seems to wait for the host */
    WAIT_FULL,  /* long, whatever the kernel */
};

/*
 * Waits until the stream's first `count` watches have ended, or returns false if the stream stalls:
 * a kernel may be waiting for the program, and nothing shows that. After a stall, waits fail at
 * once until the stream has moved. Needs the stream's lock.
 */
bool stream_wait_for(struct cuda_stream *stream, uint64_t count, enum wait_timeout timeout);

/* stream_wait_for(), for all that is in the stream. */
bool stream_drain(struct cuda_stream *stream, enum wait_timeout timeout);

/* Waits a limited time for the watches of a context, or with NULL of all. True if they ended. */
bool wait_until_idle(struct context *context, enum wait_timeout timeout);

/* Arranges for wait_until_idle() at exit, so that the last commands get their times too. */
void wait_at_exit(void);
