// SPDX-License-Identifier: MIT
/* Reads the events of a trace.dat file, in memory that does not grow with its length. */
#pragma once

#include "tracedat/foreign.h"
#include "tracedat/merge.h"
#include "tracedat/metadata.h"
#include "tracedat/stream.h"
#include "tracedat/tasks.h"

struct trace_stream;

struct trace {
    struct dat_file file;
    /* These are the file's. */
    const char *path;
    struct metadata metadata;
    size_t stream_count;
    bool truncated;       /* known from the start */
    struct error problem; /* the first met, once the events have run out; "" if none */

    bool has_recording; /* some instance is `recorded` */
    struct formats formats;
    struct foreign_context foreign;
    struct tasks tasks;
    uint64_t from;
    struct trace_stream *streams; /* NULL until the first event is asked for */
    struct merge merge;
};

/* In the error for one that is too new. */
#define NEWER_TRACE_WORDS "is a flyrec trace of version"

/* NULL on failure. `path` must outlive the trace. */
struct trace *trace_open_any(const char *path, struct error *error);

/* The same, but it fails if nothing in the file was recorded by flyrec. */
struct trace *trace_open(const char *path, struct error *error);

/* Whether it is one run, as the collector writes it; and not merged, imported or a kernel's. */
static inline bool trace_is_recording(const struct trace *trace)
{
    return trace->file.flyrec_version == FLYREC_TRACE_VERSION;
}

/* The clock of its first instance that has streams. "realtime" counts from 1970. */
const char *trace_clock_name(const struct trace *trace);

/*
 * The events in time order, each valid until the next. After the last, look at `problem`.
 * It reports to util/progress.h.
 */
const struct event *trace_next(struct trace *trace);

/*
 * Starts anew, at the first event that is no earlier than `time`, without decoding what precedes
 * it. flyrec's definitions come all the same.
 */
void trace_seek(struct trace *trace, uint64_t time);

/* For a caller that stops before the last event: brings `problem` up to date. */
void trace_settle(struct trace *trace);

/* Of a record in the stream's current page; NULL, with a problem noted, if that is unsound. */
const struct format *trace_record_format(struct trace *trace, const struct page_stream *stream,
                                         const struct walk_record *record);

void trace_close(struct trace *trace);
