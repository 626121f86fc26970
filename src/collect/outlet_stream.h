// SPDX-License-Identifier: MIT
/*
 * An outlet as a stream of pages. It is read in sweeps: each takes the records that the shards held
 * when it began, then reports what was dropped, and then the launches that had ended by then.
 */
#pragma once
#include "arena/outlet.h"
#include "tracedat/device_format.h"

/* What the outlets of one arena share. */
struct outlet_context {
    const struct arena *arena;
    struct device_formats formats;
    void (*refresh)(void *owner); /* adds the formats that have been stored meanwhile */
    void *owner;
    uint64_t points, events; /* read so far; the second counts ends and gaps too */
};

/* NULL unless an outlet begins at that offset of the arena's file. */
struct outlet_stream *outlet_stream_open(struct outlet_context *context, int fd, uint64_t offset,
                                         uint32_t ring);

/* Of the file. */
uint64_t outlet_stream_bytes(const struct outlet_stream *stream);

/*
 * The next page, stamped with `time`. False once at the end of each sweep. If `is_last`, a record
 * that is not whole counts as lost, and there is only one more sweep.
 */
bool outlet_stream_read(struct outlet_stream *stream, uint64_t time, bool is_last,
                        struct page *out);

/* Hands the slots that have been read back to the device. */
void outlet_stream_release(struct outlet_stream *stream);

/* Whether more may come at any moment, with no call of the doorbell. */
bool outlet_stream_is_busy(const struct outlet_stream *stream);

/* As of the beginning of the last sweep. */
bool outlet_stream_has_open_launch(const struct outlet_stream *stream);

/* From now on, each read counts as `is_last` if its process has died. */
void outlet_stream_check_owner(struct outlet_stream *stream);

void outlet_stream_close(struct outlet_stream *stream);
