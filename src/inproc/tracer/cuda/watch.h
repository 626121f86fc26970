// SPDX-License-Identifier: MIT
/*
 * Sees commands and copies end, by events that are recorded behind them and then used again. flyrec
 * has no thread of its own to ask with, so it asks during the program's later calls, and at exit.
 */
#pragma once

#include "inproc/tracer/cuda/context.h"
#include "inproc/tracer/values/snapshot.h"

#define WATCH_EVENTS 2 /* entries in the driver's queue, for one that is timed */

/* Something to do when a command has ended, well or not. */
struct watch_errand {
    void (*at_end)(struct watch_errand *errand);
};

struct cuda_watch {
    struct cuda_watch *next;
    CUevent start, end;
    unsigned waiters; /* threads that block on `end`, so that it must not be recorded again */
    unsigned entries; /* of its stream's, which are free again when it ends */
    /* Zeroed by watch_take(): */
    struct watch_subject_of_cuda {
        uint64_t command;
        bool recorded; /* its end is to be */
        bool timed;    /* both events are in the stream */
        bool launches; /* a kernel or a graph, and so a suspect in a fault */
        bool is_graph;
        bool bystander;   /* see the `complete` event */
        bool has_flag;    /* a kernel that is given what looks like a flag of the host's */
        bool is_overhead; /* its events lie around flyrec's own copies */
        uint64_t ticket;  /* in the context's ledger, or 0; one with a snapshot has one */
        uint64_t call_start;
        const struct signature *signature; /* of a kernel, like the next */
        uint64_t number;
        struct probed *probed;
        struct watch_errand *errand;
        struct snapshot *snapshot;
        char *
            staged; /* where its probes arrive, one behind the other; their offsets are addresses */
    } subject;
};

/* False where the stream may be waiting for the program. Needs its lock, like the next. */
static inline bool stream_may_wait(const struct stream *stream)
{
    return stream->ended >= stream->overdue;
}

/* From now on it may be, until all that it has so far has ended. */
static inline void stream_note_gate(struct stream *stream)
{
    POKE(stream->overdue, stream->begun);
}

/* Whether its events may be asked about now. */
bool stream_can_be_asked(const struct stream *stream);

/*
 * These five need the stream's lock. A watch stands for `entries` in the driver's queue, its own
 * events included: make room for them first (room.h). NULL if there are no events to be had.
 */
struct cuda_watch *watch_take(struct stream *stream, unsigned entries);
void watch_give_back(struct stream *stream, struct cuda_watch *watch);

static inline void watch_add_entries(struct stream *stream, struct cuda_watch *watch,
                                     unsigned entries)
{
    watch->entries += entries;
    stream->entries += entries;
}

/* Records its `end`, and takes it over. Returns the driver's status for that. */
CUresult watch_queue(struct stream *stream, struct cuda_watch *watch);

/* Ends all of them, as failed with `status`; if that is 0, their ends are not recorded. */
void watches_abandon(struct stream *stream, CUresult status);

/* Records the ends that have come, and returns how many. It does not wait. */
uint64_t watches_sweep(struct stream *stream);
uint64_t watches_sweep_all(void);

/* Drops all watches and their events, which the driver has destroyed with the context. */
void watches_forget(struct context *context);
