// SPDX-License-Identifier: MIT
/* The rings of a load's traces, each as a sequence of records that goes on as more pages come. */
#pragma once

#include "shared/ring/reader.h"
#include "tool/collect/kernel/load.h"

struct lane {
    struct kernel_trace *trace;
    uint32_t ring;
    struct ring_reader reader;
    struct page page;
    struct page_cursor cursor;
    struct record record; /* the next event, unless its payload is NULL */
    uint64_t lost;        /* before that */
    bool is_dry;          /* until more pages come */
};

struct cpu_lanes {
    struct lane **all;
    size_t count;
};

/* Start it as all zeros. */
struct lanes {
    struct cpu_lanes *cpus;
    size_t cpu_count;
    struct map images; /* by trace: its pages that are being read */
    uint64_t damaged_pages, overwritten;
};

/* Takes over the incoming pages of the load's traces. Returns how many there were. */
size_t lanes_take_pages(struct lanes *lanes, struct kernel_load *load);

/* The one with the CPU's earliest event, or NULL. Clear that record's payload to go on. */
struct lane *lanes_earliest(struct lanes *lanes, size_t cpu);

/* Once no more is to come and all has been read: a lane that ends in a loss, or NULL. */
struct lane *lanes_find_last_loss(struct lanes *lanes, size_t cpu);

void lanes_free(struct lanes *lanes);
