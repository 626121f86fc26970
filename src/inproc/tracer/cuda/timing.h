// SPDX-License-Identifier: MIT
/*
 * Takes flyrec's copies out of the times that the program measures with its own events. An
 * autotuner would otherwise choose by them, and may keep its choice for later runs.
 *
 * Each context has a ledger of the time that copies have taken, and each of the program's timing
 * events has a reading of that ledger. None of it is used unless flyrec makes copies.
 */
#pragma once

#include "shared/base/basics.h"

struct context;
struct cuda_watch;
struct stream;

struct spent {
    uint64_t copies_ns; /* of streams, on flyrec's copies and while it read in pieces */
    uint64_t host_ns;   /* of the program's threads, on hashing and recording the copies */
    uint64_t work_ns;   /* of the device, on the program's commands */
};

/* What was queued ahead of one record of an event. It grows until all of that has ended. */
struct reading {
    struct reading *next;
    struct stream *stream; /* NULL if there is no reading */
    uint64_t ticket;       /* the last that had been given out */
    uint64_t unsettled;    /* of those */
    struct spent spent;
    uint64_t stream_work_ns;
    uint64_t host_ns_at_record;
};

/* Under the context's lock. */
struct tracker {
    bool is_read; /* the program has recorded a timing event; read without the lock */
    uint64_t tickets, unsettled;
    struct spent spent;
    struct reading *growing;
};

/* For a watch that is about to be queued, and when it has ended. The second needs the lock. */
void tracker_enter(struct context *context, struct cuda_watch *watch);
void tracker_settle(struct stream *stream, const struct cuda_watch *watch, uint64_t device_ns,
                    uint64_t host_ns);

/*
 * Around flyrec's copies, with room for WATCH_EVENTS and under the stream's lock. All that the
 * stream does between the two is flyrec's. The first may return NULL, which the second takes.
 */
struct cuda_watch *overhead_begin(struct stream *stream, uint64_t command);
void overhead_end(struct stream *stream, struct cuda_watch *watch);

/* The event has been recorded in `stream`; with NULL, it has no reading from now on. */
void reading_take(struct reading *reading, struct stream *stream);

/* The time between two events that have both been reached, less flyrec's part of it. */
float reading_correct(const struct reading *start, const struct reading *end, float milliseconds);
