// SPDX-License-Identifier: MIT
/*
 * What every call that queues work has in common. A handler calls stream_command_begin(), adds the
 * snapshots it wants, records its event if the call is recorded, and ends with
 * stream_command_run().
 */
#pragma once

#include "inproc/tracer/command.h"
#include "inproc/tracer/cuda/watch.h"
#include "inproc/tracer/values/inspection.h"

enum command_traits {
    UNWATCHED = 0,
    WATCHED = 1 << 0,
    LAUNCHING = 1 << 1,  /* a kernel or a graph */
    MAY_BLOCK = 1 << 2,  /* the call may wait for the device */
    GATING = 1 << 3,     /* later commands in the stream may wait for the host */
    HAS_POINTS = 1 << 4, /* it has trace points, so its end is needed */
    /* See overlap.h: */
    DEPENDENT = 1 << 5,
    MAY_HAVE_DEPENDENT = 1 << 6,
};

struct stream_command {
    struct call *call;
    struct cuda_stream *stream; /* locked; NULL if flyrec may put nothing into it */
    struct cuda_watch *watch;   /* or NULL */
    unsigned traits;
    uint64_t id;
    uint16_t flags; /* enum command_flags */
    bool synchronise;
    struct snapshot *before, *after;
    struct inspection *inspection; /* for a graph, a list; nothing is read for those */
    size_t digests;                /* how many events will follow: digests, end of trace points */
    struct probed *probed;         /* or NULL; stream_command_run() takes it over */
    /* Only where the call is recorded: */
    int64_t queue_number;
    uint32_t site;
    struct span waits;
};

/* Whether the stream is being captured, so that work queued in it would go into a graph. */
bool stream_is_capturing(struct cuda_stream *stream);

void stream_command_begin(struct stream_command *command, struct call *call, CUstream stream,
                          unsigned traits);

/* stream_command_begin() in two steps, for a handler that needs `flags` in between. */
void stream_command_find(struct stream_command *command, struct call *call, CUstream stream);
void stream_command_arrange(struct stream_command *command, unsigned traits);

/* Records the event of a command that is neither a launch nor a transfer. */
void stream_command_record(const struct stream_command *command, enum command_kind kind);

/* Makes the real call, with flyrec's copies and events around it. Returns whether it succeeded. */
bool stream_command_run(struct stream_command *command);

/* Likewise. Calls `then` after the real call, even a failed one, while the stream is still locked.
 */
bool stream_command_run_and(struct stream_command *command,
                            void (*then)(const struct stream_command *command, void *context),
                            void *context);
