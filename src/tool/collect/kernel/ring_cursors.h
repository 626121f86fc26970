// SPDX-License-Identifier: MIT
/*
 * Reads each ring of flyrec.ko's traces as a sequence of records, which continues as pages arrive.
 */
#pragma once

#include "shared/ring/reader.h"
#include "tool/collect/kernel/load.h"

struct ring_cursor {
    struct kernel_trace *trace;
    uint32_t ring;
    struct ring_reader reader;
    struct page page;
    struct page_cursor records;
    struct record record; /* the next event, unless its payload is NULL */
    uint64_t lost;        /* events lost before `record` */
    bool is_dry;          /* no record is left until more pages arrive */
};

struct cpu_cursors {
    struct ring_cursor **all;
    size_t count;
};

/* Start from a zeroed struct. */
struct ring_cursors {
    struct cpu_cursors *cpus;
    size_t cpu_count;
    struct map images; /* by trace: its pages that are being read */
    uint64_t damaged_pages, overwritten;
};

/* Takes over the incoming pages of the load's traces. Returns how many there were. */
size_t ring_cursors_take_pages(struct ring_cursors *cursors, struct kernel_load *load);

/*
 * The ring with the CPU's earliest event, or NULL. Set its record's payload to NULL to advance it.
 */
struct ring_cursor *ring_cursors_earliest(struct ring_cursors *cursors, size_t cpu);

/* After the last read: returns a ring that ends in a loss, or NULL. */
struct ring_cursor *ring_cursors_find_last_loss(struct ring_cursors *cursors, size_t cpu);

void ring_cursors_free(struct ring_cursors *cursors);
