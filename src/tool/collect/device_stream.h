// SPDX-License-Identifier: MIT
/*
 * Turns a device buffer into a stream of pages. It is read in sweeps. Each sweep takes the records
 * that were there when it began, then reports drops, and then the launches that had ended by then.
 */
#pragma once
#include "shared/arena/device_buffer.h"
#include "tracedat/device_format.h"

/* Shared by the device buffers of one arena. */
struct device_buffer_context {
    const struct arena *arena;
    struct device_formats formats;
    void (*refresh)(void *owner); /* adds the formats that have been stored meanwhile */
    void *owner;
    uint64_t points, events; /* read so far; `events` includes launch ends and gaps */
};

/* NULL unless a device buffer begins at that offset of the arena's file. */
struct device_stream *device_stream_open(struct device_buffer_context *context, int fd,
                                         uint64_t offset, uint32_t ring);

/* The device buffer's size in the arena's file. */
uint64_t device_stream_bytes(const struct device_stream *stream);

/*
 * The next page, stamped with `time`. False once at the end of each sweep. If `is_last`, a record
 * that is not whole counts as lost, and there is only one more sweep.
 */
bool device_stream_read(struct device_stream *stream, uint64_t time, bool is_last,
                        struct page *out);

/* Hands the slots that have been read back to the device. */
void device_stream_release(struct device_stream *stream);

/* Whether records may arrive at any moment. A device cannot ring the doorbell. */
bool device_stream_is_busy(const struct device_stream *stream);

/* Whether a launch was running when the last sweep began. */
bool device_stream_has_open_launch(const struct device_stream *stream);

/* If the owning process has died, treats all later reads as `is_last`. */
void device_stream_check_owner(struct device_stream *stream);

void device_stream_close(struct device_stream *stream);
