// SPDX-License-Identifier: MIT
/* What one load of flyrec.ko has recorded, gathered from its pages in any order. */
#pragma once

#include "shared/ring/kernel_pages.h"
#include "tool/collect/image.h"
#include "util/map.h"

struct kernel_trace {
    uint32_t number;
    bool is_labelled; /* otherwise `label` has only the beginning of the name */
    struct kernel_trace_label label;
    struct image incoming; /* its pages of events, until someone takes them */
    uint64_t overwritten;  /* of the events that have been read */
    uint64_t complete_from;
};

/* Start it as {.id = ...}. */
struct kernel_load {
    uint64_t id;
    bool is_labelled;
    struct kernel_load_label label;
    struct map traces; /* by number */
    struct map points; /* sound struct kernel_points, by id */
    struct map tasks;  /* names, by tid */
    uint64_t pages;
    uint32_t latest_second; /* in which one of them was made */
    bool is_whole_memory;   /* so each page of each ring should be there, used or not */
};

/* Whether it is one of flyrec.ko's, of whatever version. `magic` tells live pages from copies. */
bool kernel_page_is_marked(const struct page_trailer *trailer, uint64_t magic);

/* Takes a marked page of this version and load. Returns its trace, if it has one. */
struct kernel_trace *kernel_load_add(struct kernel_load *load, const struct page *page);

/* An array on the heap, in the order in which they were registered. */
struct kernel_trace **kernel_load_traces(const struct kernel_load *load);

/* Since 1970; 0 if that is not known. */
uint64_t kernel_load_realtime(const struct kernel_load *load);

void kernel_load_free(struct kernel_load *load);

static inline bool kernel_trace_is_frozen(const struct kernel_trace *trace)
{
    return trace->label.state != KERNEL_TRACE_RUNNING &&
           trace->label.state != KERNEL_TRACE_UNREGISTERED;
}

/* The same facts as a program's channel would have them. */
struct arena_channel kernel_trace_as_channel(const struct kernel_trace *trace);
