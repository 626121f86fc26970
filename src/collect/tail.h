// SPDX-License-Identifier: MIT
/* The newest pages of each stream, and all definitions: a short trace, to write at any time. */
#pragma once

#include "collect/drain.h"

#define TAIL_PAGES 64 /* of each stream */

/* All zero is empty. */
struct tail {
    struct map streams; /* by ring */
};

void tail_add(struct tail *tail, const struct drain_stream *stream, const struct page *pages,
              size_t count);

/* Adds to `facts`. `scratch` names a file that it makes and removes. Sets errno if it fails. */
bool tail_write(const struct tail *tail, const struct drain *drain, struct text *facts,
                const char *scratch, int fd);

void tail_free(struct tail *tail);
