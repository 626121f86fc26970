// SPDX-License-Identifier: MIT
/*
 * Reads all that a launch can reach, before and after it, for --hash, --nan and capture.
 *
 * Where it can, it takes snapshots, which nobody waits for. What is large, or finds the staging
 * budget spent, is streamed in pieces instead, while the program's call waits.
 */
#pragma once
#include "inproc/tracer/values/footprint.h"
#include "inproc/tracer/values/snapshot.h"

#include <pthread.h>

#define STREAM_PIECE_BYTES (2u << 20)

struct inspection_plan {
    uint64_t command, launch, number;
    int64_t device;
    uint32_t site;
    bool may_wait;
    bool (*await_hidden_dependencies)(const void *context); /* see hidden_dependencies_await() */
    const void *context;                                    /* valid during the call */
    /* Why no copy may be queued at all, unless it is SNAPSHOT_TAKEN. */
    enum snapshot_result refusal;
    bool staged; /* the regions' stages are to be read, and not the regions */
};

struct inspected {
    struct footprint_region region;
    struct extents written;
    bool guessed;
    bool recorded[2];
    uint8_t *earlier; /* see digest.h */
    bool had_uninitialised, had_uninitialised_nan, had_no_nan;
};

struct inspection {
    struct inspection *next;
    bool streamed, staged;

    /* Its own: */
    struct inspection_plan plan;
    const struct signature *signature;
    bool captures;
    enum snapshot_result verdict; /* if it is not SNAPSHOT_TAKEN, nothing is read */
    struct ranges allocations;
    pthread_mutex_t lock; /* the two snapshots may end on two threads */
    unsigned holders;
    bool handed_out[2];
    struct snapshot *snapshots[2];
    uint64_t reserved;
    bool had_nan;      /* in any region, before the launch */
    char *nan_warning; /* about the first that it wrote; or NULL */
    uint64_t nan_time;
    size_t count;
    struct inspected items[];
};

/* Adds the `digest` events to come to `*events`. NULL if there is nothing to do, or no memory. */
struct inspection *inspection_start(const struct footprint *footprint,
                                    const struct inspection_plan *plan, size_t *events);

/* Unless it is streamed. It is valid during the call, and must be finished. May be NULL. */
struct snapshot *inspection_snapshot(struct inspection *inspection, enum moment when);

/* If it is streamed: the API's part, which gives the pieces of a region in order. */
struct piece_reader {
    /*
     * Sets `piece->data` and `bytes`, for those from `offset` on. They last until the next call.
     * If it fails because to read is not safe, it sets `result` to SNAPSHOT_SKIPPED.
     */
    bool (*read)(void *context, const struct memory *memory, uint64_t offset,
                 struct readback *piece);
    void *context;
};

void inspection_stream(struct inspection *inspection, enum moment when, struct piece_reader reader);

/* In place of that, if to wait has become unsafe. */
void inspection_skip(struct inspection *inspection, enum moment when);

/* The call is done with it: a moment that has not been asked for has failed. Returns `next`. */
struct inspection *inspection_leave(struct inspection *inspection);
