// SPDX-License-Identifier: MIT
/* Buffered output to a file, perhaps through gzip. */
#pragma once

#include "util/text.h"

#define OUTPUT_STREAM_BYTES (256u << 10)

/* Set the first two, zero the rest, and write to `text`. The file is appended to. */
struct output_stream {
    const char *path;
    bool gzip;
    struct text text;
    int problem; /* the errno of a write that failed; what comes after it is discarded */

    struct gzFile_s *file;
    struct worker *worker; /* compresses and writes `outgoing` meanwhile */
    struct text outgoing;
    int outgoing_problem;
};

void output_stream_flush(struct output_stream *output_stream);

/* Call it between records. False once a write has failed. */
static inline bool output_stream_pause(struct output_stream *output_stream)
{
    if (output_stream->text.length >= OUTPUT_STREAM_BYTES)
        output_stream_flush(output_stream);
    return !output_stream->problem;
}

/* Flushes it and gives up its descriptor. It may be written to again. */
void output_stream_rest(struct output_stream *output_stream);

/* The error gives just the cause. */
bool output_stream_close(struct output_stream *output_stream, struct error *error);
