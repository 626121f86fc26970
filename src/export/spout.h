// SPDX-License-Identifier: MIT
/* Buffered output to a file, perhaps through gzip. */
#pragma once

#include "util/text.h"

#define SPOUT_BYTES (256u << 10)

/* Set the first two, zero the rest, and write to `text`. The file is appended to. */
struct spout {
    const char *path;
    bool gzip;
    struct text text;
    int problem; /* the errno of a write that failed; what comes after it is discarded */

    struct gzFile_s *file;
    struct worker *worker; /* compresses and writes `outgoing` meanwhile */
    struct text outgoing;
    int outgoing_problem;
};

void spout_flush(struct spout *spout);

/* Call it between records. False once a write has failed. */
static inline bool spout_pause(struct spout *spout)
{
    if (spout->text.length >= SPOUT_BYTES)
        spout_flush(spout);
    return !spout->problem;
}

/* Flushes it and gives up its descriptor. It may be written to again. */
void spout_rest(struct spout *spout);

/* The error gives just the cause. */
bool spout_close(struct spout *spout, struct error *error);
