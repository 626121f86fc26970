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

/* The caller sets `id`. */
struct kernel_load {
    uint64_t id;
    bool is_labelled;
    struct kernel_load_label label;
    struct map traces; /* by number */
    struct map points; /* sound struct kernel_points, by id */
    struct map tasks;  /* names, by tid */
    uint64_t pages;
    uint32_t latest_second; /* the latest second in which one of the pages was made */
    bool is_whole_memory;   /* the pages come from a full dump, so a missing one is damage */
};

/* Whether the page is flyrec.ko's, of any version. `magic` tells live pages from copies. */
bool kernel_page_is_marked(const struct page_trailer *trailer, uint64_t magic);

/* Takes a marked page of this version and load. Returns its trace, if it has one. */
struct kernel_trace *kernel_load_add(struct kernel_load *load, const struct page *page);

/* The traces in the order of their registration, as an array on the heap. */
struct kernel_trace **kernel_load_traces(const struct kernel_load *load);

/* When the module was loaded, in nanoseconds since 1970; 0 if that is not known. */
uint64_t kernel_load_realtime(const struct kernel_load *load);

void kernel_load_free(struct kernel_load *load);

static inline bool kernel_trace_is_frozen(const struct kernel_trace *trace)
{
    return trace->label.state != KERNEL_TRACE_RUNNING &&
           trace->label.state != KERNEL_TRACE_UNREGISTERED;
}

/* Whether its driver has let go of it, so that no event can follow. */
static inline bool kernel_trace_has_ended(const struct kernel_trace *trace)
{
    return trace->label.state == KERNEL_TRACE_UNREGISTERED ||
           trace->label.state == KERNEL_TRACE_LEFT;
}

/* Describes the trace as if it were a program's channel. */
struct arena_channel kernel_trace_as_channel(const struct kernel_trace *trace);
