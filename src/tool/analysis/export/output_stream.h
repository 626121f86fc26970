// SPDX-License-Identifier: MIT
/* Buffered output to a file, perhaps through gzip. */
#pragma once

#include "util/text.h"

#define OUTPUT_STREAM_BYTES (256u << 10)

/* Write to `text`. The file must exist, and is appended to. */
struct output_stream {
    /* Set by the caller: */
    const char *path;
    bool gzip;

    struct text text;
    int problem; /* the errno of a write that failed; later output is discarded */
    struct gzFile_s *file;
    struct worker *worker; /* a thread that compresses and writes `outgoing` while `text` fills */
    struct text outgoing;
    int outgoing_problem;
};

void output_stream_flush(struct output_stream *stream);

/* Flushes if the buffer is full; call it between records. False once a write has failed. */
static inline bool output_stream_pause(struct output_stream *stream)
{
    if (stream->text.length >= OUTPUT_STREAM_BYTES)
        output_stream_flush(stream);
    return !stream->problem;
}

/* Flushes the stream and closes its file. A later flush opens the file again. */
void output_stream_suspend(struct output_stream *stream);

/* The error has the cause, but not the file's name. */
bool output_stream_close(struct output_stream *stream, struct error *error);
