// SPDX-License-Identifier: MIT
/* Reads, writes, copies and fills of any API: which bytes they touch, and their first values. */
#pragma once

#include "inproc/tracer/values/snapshot.h"

/* One end of a transfer: a handle or an address, and then an offset or an origin. */
struct transfer_side {
    void *handle;
    const void *address;
    uint64_t offset;
    const size_t *origin;
    uint64_t row_pitch, slice_pitch;
    bool on_device; /* the function says so of the address */
    /* Filled in by transfer_measure(): */
    bool pinned;
    struct memory *memory;
    uint64_t extent;
    bool out_of_range;
};

struct transfer_request {
    enum direction direction;
    struct transfer_side source, target;
    uint64_t bytes;       /* unless there is a region */
    const size_t *region; /* in pixels if either side is an image, and otherwise in bytes */
    bool without_values;
};

/* Call it first. A copy between addresses of which one is the host's becomes a read or a write. */
void transfer_measure(struct transfer_request *transfer);

/* NULL if there is none. */
const struct transfer_side *transfer_host_side(const struct transfer_request *transfer);

/* `event` has the fields of its command. */
void transfer_record(const struct transfer_request *transfer, uint64_t time,
                     struct transfer_event event);
void transfer_warn_of_range(const struct transfer_request *transfer, uint64_t command,
                            const char *function);

/* Under --hash, of a write whose source is sure to be the host's; after transfer_record(). */
void transfer_record_fingerprint(const struct transfer_request *transfer, uint16_t command_flags);

bool transfer_wants_values(const struct transfer_request *transfer);

/* Of the device's side. May be NULL. */
struct snapshot *transfer_snapshot(const struct transfer_request *transfer, uint64_t command,
                                   enum moment when);

/* In place of that, after a call that has blocked. `mapping` is what a map returned, or NULL. */
void transfer_record_host_values(const struct transfer_request *transfer, uint64_t command,
                                 const void *mapping);

/* Where the session inspects, after it has been queued. */
void transfer_note_written(const struct transfer_request *transfer);
