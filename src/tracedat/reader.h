// SPDX-License-Identifier: MIT
/* Reads a trace.dat file that flyrec recorded, in memory that does not grow with its length. */
#pragma once

#include "tracedat/container.h"
#include "tracedat/merge.h"

struct trace_stream;

struct trace {
    const char *path;
    int fd;
    uint64_t bytes;
    uint32_t version; /* of flyrec's option */
    char clock[32];
    struct text facts;
    struct formats formats;
    struct trace_stream *streams;
    size_t stream_count;
    bool compressed;
    bool truncated;       /* known from the start */
    struct error problem; /* the first met among the events; "" if none */
    struct merge merge;
    struct text packed;
    void *decompressor;
};

#define NEWER_TRACE_WORDS                                                  \
    "is a flyrec trace of version" /* in the error for one that is too new \
                                    */

/* NULL on failure. `path` must outlive the trace. */
struct trace *trace_open(const char *path, struct error *error);

/* The events in time order, each valid until the next. After the last, look at `problem`. */
const struct event *trace_next(struct trace *trace);

void trace_close(struct trace *trace);
