// SPDX-License-Identifier: MIT
/*
 * An inspection reads a launch's whole footprint before and after it, for --hash, --nan and
 * capture. Where it can, it takes snapshots, which are asynchronous. A footprint that is large, or
 * that exceeds the staging budget, is streamed in pieces while the program's call blocks.
 */
#pragma once
#include "inproc/tracer/stash/stashing.h"
#include "inproc/tracer/values/alarm.h"
#include "inproc/tracer/values/footprint.h"
#include "inproc/tracer/values/scan_choice.h"
#include "inproc/tracer/values/snapshot.h"

#include <pthread.h>

#define STREAM_PIECE_BYTES (2u << 20)

struct inspection_plan {
    uint64_t command, launch, number;
    uint64_t geometry; /* a hash of its sizes, or 0; only for the stash */
    int64_t device;
    uint32_t site;
    bool may_wait;
    bool (*await_hidden_dependencies)(const void *context);
    const void *context; /* for that function; valid during the API call */
    /* SNAPSHOT_TAKEN, or else the reason why no read may be queued at all. */
    enum snapshot_result refusal;
    bool staged; /* read the regions' staging buffers, not the regions themselves */
};

struct inspected {
    struct footprint_region region;
    struct extents written;
    struct extents hashed_written; /* if the region has `unhashed` bytes: counted from their end */
    bool guessed;
    bool recorded[2];
    uint8_t *earlier; /* see digest.h */
    bool had_uninitialised;
    /* For --nan: */
    struct scan_choice choice;
    bool has_margin, in_host_memory;
    bool was_scanned; /* before the launch */
    struct kept_blocks kept;
};

struct inspection {
    struct inspection *next;
    bool streamed;
    struct stashing stashing;

    /* Private to inspection.c: */
    struct inspection_plan plan;
    const struct signature *signature;
    bool captures, hashes; /* the settings may change before it ends */
    uint64_t nan_above;
    enum snapshot_result verdict; /* if it is not SNAPSHOT_TAKEN, nothing is read */
    struct ranges allocations;
    pthread_mutex_t lock; /* the two snapshots may end on two threads */
    unsigned holders;
    bool handed_out[2];
    struct snapshot *snapshots[2];
    uint64_t reserved;
    struct alarm alarm;
    struct scan_mask masks[SCAN_MASKS_MAX];
    size_t mask_count;
    size_t count;
    struct inspected items[];
};

/* Adds the number of `digest` events to come to `*events`. NULL without work to do, or memory. */
struct inspection *inspection_start(const struct footprint *footprint,
                                    const struct inspection_plan *plan, size_t *events);

/* If not `streamed`: the reads to queue during this call, or NULL. End with snapshot_finish(). */
struct snapshot *inspection_snapshot(struct inspection *inspection, enum moment when);

/* If `streamed`: the API's function that reads a region piece by piece, in order. */
struct piece_reader {
    /*
     * Sets `piece->data` and `piece->bytes` to the next piece, from `offset` on; valid until the
     * next call. If reading is not safe, sets `piece->result` to SNAPSHOT_SKIPPED, and fails.
     */
    bool (*read)(void *context, const struct memory *memory, uint64_t offset,
                 struct readback *piece);
    void *context;
};

void inspection_stream(struct inspection *inspection, enum moment when, struct piece_reader reader);

/* Records the moment as skipped. Use it instead of reading, if waiting has become unsafe. */
void inspection_skip(struct inspection *inspection, enum moment when);

/* Drops the API call's hold. Moments not yet requested are recorded as failed. Returns `next`. */
struct inspection *inspection_leave(struct inspection *inspection);
