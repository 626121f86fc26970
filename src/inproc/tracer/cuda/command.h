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

enum command_manner {
    UNWATCHED = 0,
    WATCHED = 1 << 0,
    LAUNCHING = 1 << 1, /* a kernel or a graph */
    MAY_BLOCK = 1 << 2, /* the call may wait for the device */
    GATING = 1 << 3,    /* what follows it may be waiting for the program */
    POINTED = 1 << 4,   /* it has trace points, so its end is needed */
};

struct stream_command {
    struct call *call;
    struct stream *stream;    /* locked; NULL if flyrec may put nothing into it */
    struct cuda_watch *watch; /* or NULL */
    unsigned manner;
    uint64_t id;
    uint16_t flags; /* enum command_flags */
    bool synchronise;
    struct snapshot *before, *after;
    struct inspection *inspection; /* of a graph, a list, of which nothing is read */
    size_t digests;        /* events that this will record, and the end of its trace points */
    struct probed *probed; /* or NULL; stream_command_run() takes it over */
    /* Only where the call is recorded: */
    int64_t queue_number;
    uint32_t site;
    struct span waits;
};

/* Whether what is put into the stream would go into a graph. */
bool stream_is_capturing(struct stream *stream);

void stream_command_begin(struct stream_command *command, struct call *call, CUstream stream,
                          unsigned manner);

/*
 * The same in two steps, for a handler that must know `flags` before it records the call's entry.
 */
void stream_command_find(struct stream_command *command, struct call *call, CUstream stream);
void stream_command_arrange(struct stream_command *command, unsigned manner);

/* For one that is neither a launch nor a transfer. */
void stream_command_record(const struct stream_command *command, enum command_kind kind);

/* Makes the real call between the copies and the events. Returns whether it has succeeded. */
bool stream_command_run(struct stream_command *command);
