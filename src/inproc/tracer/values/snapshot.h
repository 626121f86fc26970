// SPDX-License-Identifier: MIT
/* The pieces of device memory to be copied at one moment of a command, and the room for them. */
#pragma once

#include "inproc/tracer/objects/kernel.h"

#define READBACK_MAX_BYTES (32u << 20)
#define STAGING_BUDGET (256u << 20) /* for all copies in flight */

struct readback {
    uint32_t argument;
    enum snapshot_result result;
    const struct memory *memory; /* valid only during the call that queues the command */
    uint64_t offset;             /* in bytes; in an image, `origin` and `region` serve instead */
    size_t origin[3], region[3];
    uint64_t bytes; /* to copy */
    uint64_t total; /* that the argument or transfer covers */
    void *data;
};

struct snapshot {
    uint64_t command;
    enum moment when;
    size_t count;
    /* If there is one, it takes the place of snapshot_finish(), and the probes come with `data`. */
    void (*finish)(struct snapshot *snapshot, bool copied);
    void *owner;
    struct readback readbacks[];
};

/* Without probes, and with room for so many. NULL without memory. */
struct snapshot *snapshot_new(uint64_t command, enum moment when, size_t capacity);

/* Takes so much of STAGING_BUDGET, if that much is left. */
bool staging_reserve(uint64_t bytes);
void staging_return(uint64_t bytes);

/* The arguments whose values are wanted at that moment. NULL if there are none. */
struct snapshot *snapshot_of_launch(const struct kernel *kernel, uint64_t command,
                                    enum moment when);

/* How many of `available` bytes of a transfer are wanted. */
uint64_t snapshot_transfer_bytes(uint64_t available);

/* `probe` says where; its `bytes`, or in an image its `region`, are cut to what is wanted. */
struct snapshot *snapshot_of_transfer(struct readback readback, uint64_t command, enum moment when);

/* Gives a probe its `data`, or else its `result`. */
bool readback_allocate(struct readback *readback);

/*
 * Records a `values` event for each probe, and frees the snapshot. NULL is allowed. `copied` says
 * that its copies have ended, and so have those of the same command that were queued before them.
 */
void snapshot_finish(struct snapshot *snapshot, bool copied);

/* In place of that, where no copy may be queued. NULL is allowed. */
void snapshot_skip(struct snapshot *snapshot);
