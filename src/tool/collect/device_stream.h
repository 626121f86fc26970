// SPDX-License-Identifier: MIT
/*
 * An outlet as a stream of pages. It is read in sweeps: each takes the records that the shards held
 * when it began, then reports what was dropped, and then the launches that had ended by then.
 */
#pragma once
#include "shared/arena/device_buffer.h"
#include "tracedat/device_format.h"

/* What the outlets of one arena share. */
struct device_buffer_context {
    const struct arena *arena;
    struct device_formats formats;
    void (*refresh)(void *owner); /* adds the formats that have been stored meanwhile */
    void *owner;
    uint64_t points, events; /* read so far; the second counts ends and gaps too */
};

/* NULL unless an outlet begins at that offset of the arena's file. */
struct device_stream *device_stream_open(struct device_buffer_context *context, int fd,
                                         uint64_t offset, uint32_t ring);

/* Of the file. */
uint64_t device_stream_bytes(const struct device_stream *stream);

/*
 * The next page, stamped with `time`. False once at the end of each sweep. If `is_last`, a record
 * that is not whole counts as lost, and there is only one more sweep.
 */
bool device_stream_read(struct device_stream *stream, uint64_t time, bool is_last,
                        struct page *out);

/* Hands the slots that have been read back to the device. */
void device_stream_release(struct device_stream *stream);

/* Whether more may come at any moment, with no call of the doorbell. */
bool device_stream_is_busy(const struct device_stream *stream);

/* As of the beginning of the last sweep. */
bool device_stream_has_open_launch(const struct device_stream *stream);

/* From now on, each read counts as `is_last` if its process has died. */
void device_stream_check_owner(struct device_stream *stream);

void device_stream_close(struct device_stream *stream);
