// SPDX-License-Identifier: MIT
/*
 * Keeps the newest pages of each stream, and the definitions, so that a short trace can be written
 * at any time.
 */
#pragma once

#include "tool/collect/drain.h"

#define RECENT_PAGES 64 /* of each stream */

/* A zeroed struct is empty. */
struct recent_pages {
    struct map streams; /* by ring */
};

void recent_pages_add(struct recent_pages *recent, const struct drain_stream *stream,
                      const struct page *pages, size_t count);

struct recent_pages_output {
    /*
     * Events of one thread, in time order. They are added unless the kept pages contain the first.
     */
    const struct event *cause;
    size_t cause_count;
    struct metadata *metadata; /* more is added to it */
    const char *scratch;       /* the path for a temporary spool */
    int fd;
};

/* Sets errno if it fails. */
bool recent_pages_write(const struct recent_pages *recent, const struct drain *drain,
                        const struct recent_pages_output *output);

void recent_pages_free(struct recent_pages *recent);
