// SPDX-License-Identifier: MIT
/*
 * The kernel's events as one stream of a trace's pages for each CPU. In the kernel one id serves a
 * point at any level and in any trace; here each of those gets an id of its own, as in libflyrec.
 */
#pragma once

#include "tool/collect/kernel/folder.h"
#include "tool/collect/kernel/ring_cursors.h"
#include "tracedat/format.h"

struct cpu_stream;

struct kernel_streams {
    /* Set by the caller: */
    struct kernel_load *load;
    struct kernel_folder *folder; /* NULL, or the folder that owns `load` */
    bool joins_a_program;         /* times are converted to a traced program's clock */

    /* Gives a point a format and an id; NULL if there is none left. */
    const struct format *(*add_point)(void *owner, const struct point *point);
    void *owner;

    struct ring_cursors cursors;
    struct cpu_stream **cpus;
    size_t cpu_count;
    struct map formats;
    uint64_t until; /* the rings have been copied up to this time */
    bool is_busy;   /* the last sweep found something */
    uint64_t lost;
    uint64_t unformatted; /* events whose format is missing */
};

/* Takes the load's pages, after a sweep of the folder if that is live. */
void kernel_streams_refresh(struct kernel_streams *streams);

/* Discards all events so far. */
void kernel_streams_skip(struct kernel_streams *streams);

/*
 * The next page of a CPU below `cpu_count`; the caller sets its `arena` and `ring`. If `is_last`,
 * no more refreshes will follow.
 */
bool kernel_streams_read(struct kernel_streams *streams, size_t cpu, enum ring_reach reach,
                         bool is_last, struct page *out);

/* An event's time in the trace: on a program's clock, or else on that of the kernel's log. */
uint64_t kernel_streams_time(const struct kernel_streams *streams, uint64_t time);

/* How far the latest times on the log's clock are ahead of a program's, modulo 2^64. */
uint64_t kernel_streams_lead(const struct kernel_streams *streams);

void kernel_streams_free(struct kernel_streams *streams);
