// SPDX-License-Identifier: MIT
/* The newest pages of each stream, and the definitions: a short trace, to write at any time. */
#pragma once

#include "tool/collect/drain.h"

#define TAIL_PAGES 64 /* of each stream */

/* All zero is empty. */
struct tail {
    struct map streams; /* by ring */
};

void tail_add(struct tail *tail, const struct drain_stream *stream, const struct page *pages,
              size_t count);

struct tail_output {
    /* Events of one thread, in order of time, that are added unless the pages have the first. */
    const struct event *cause;
    size_t cause_count;
    struct metadata *metadata; /* it adds to them */
    const char *scratch;       /* a file that it makes and removes */
    int fd;
};

/* Sets errno if it fails. */
bool tail_write(const struct tail *tail, const struct drain *drain,
                const struct tail_output *output);

void tail_free(struct tail *tail);
