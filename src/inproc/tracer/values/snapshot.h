// SPDX-License-Identifier: MIT
/* A snapshot is a list of readbacks: copies of device memory, made before or after a command. */
#pragma once

#include "inproc/tracer/objects/kernel.h"

#define READBACK_MAX_BYTES (32u << 20)
#define STAGING_BUDGET (256u << 20) /* host memory for all readbacks in flight */

struct readback {
    uint32_t argument;
    enum snapshot_result result;
    const struct memory *memory; /* valid only during the call that queues the command */
    uint64_t offset;             /* in bytes; in an image, `origin` and `region` serve instead */
    size_t origin[3], region[3];
    uint64_t bytes; /* to copy */
    uint64_t total; /* the size of the whole argument or transfer */
    void *data;
    const void *source;                  /* for opencl/gather.c: the bytes to copy */
    _Alignas(uint64_t) uint8_t room[64]; /* `data`, if that fits, as the default values do */
};

struct snapshot {
    uint64_t command;
    enum moment when;
    size_t count, capacity;
    /* If set, replaces snapshot_finish(). The owner then frees each `data`. */
    void (*finish)(struct snapshot *snapshot, bool copied);
    void *owner;
    /* For opencl/gather.c: */
    struct snapshot *next;                       /* is finished right after this one */
    void (*withdraw)(struct snapshot *snapshot); /* if set, snapshot_finish() calls it first */
    struct queue_gathers *gathering;
    struct readback readbacks[];
};

/* An empty snapshot with room for `capacity` readbacks. NULL without memory. */
struct snapshot *snapshot_new(uint64_t command, enum moment when, size_t capacity);

/* Frees it without the data of its readbacks, as free() would, but for reuse. It may be NULL. */
void snapshot_free(struct snapshot *snapshot);

/* Takes `bytes` out of STAGING_BUDGET. False if too little is left. */
bool staging_reserve(uint64_t bytes);
void staging_return(uint64_t bytes);

/* Plans a readback for each argument whose values are wanted `when`. NULL if there are none. */
struct snapshot *snapshot_of_launch(const struct kernel *kernel, uint64_t command,
                                    enum moment when);

/* How many of `available` bytes of a transfer are wanted. */
uint64_t snapshot_transfer_bytes(uint64_t available);

/* Plans one readback, whose `bytes` (for an image, `region`) are cut down to what is wanted. */
struct snapshot *snapshot_of_transfer(struct readback readback, uint64_t command, enum moment when);

/*
 * Allocates `data` within the budget, after which the readback must not move. On failure, sets
 * `result` and returns false.
 */
bool readback_allocate(struct readback *readback);
void readback_free(struct readback *readback);

/*
 * Records a `values` event for each readback, and frees the snapshot, which may be NULL. `copied`
 * means that its reads have completed, and so have all earlier reads for the same command.
 */
void snapshot_finish(struct snapshot *snapshot, bool copied);

/* Like snapshot_finish(), but records the values as skipped. For when no read may be queued. */
void snapshot_skip(struct snapshot *snapshot);
