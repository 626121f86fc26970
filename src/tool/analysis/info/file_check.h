// SPDX-License-Identifier: MIT
/* info --check: walks a file's chunks, pages and records in stored order, and checks each. */
#pragma once

#include "tool/analysis/info/layout.h"

struct file_check {
    /* Set by the caller: */
    struct trace *trace;
    const struct layout_printer *layout; /* prints each stream, page and record; may be NULL */

    uint64_t pages, events;
    bool has_checksums;
    /* The first thing that flyrec can read but another reader cannot; "" if there is none. */
    struct error flaw;
    uint64_t last_time; /* in the current stream */
    bool is_stopped;    /* the layout could not be printed */
};

/* Damage is reported in the trace's `problem`. */
void file_check_run(struct file_check *check);
