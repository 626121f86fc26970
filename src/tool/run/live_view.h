// SPDX-License-Identifier: MIT
/* Text that is written while the program runs: either the screen, or the --log-file. */
#pragma once

#include "shared/arena/arena.h"
#include "tool/collect/feed.h"
#include "tool/run/run.h"
#include "util/output_file.h"
#include "util/worker.h"

struct live_view {
    /* Set by the caller: */
    struct output *output; /* NULL for standard error */
    struct printer printer;
    struct worker *worker;
    const struct elf_formats *image; /* or NULL */
    uint64_t cap;                    /* 0 for none */
    bool evicts;
    struct arena_header *arena; /* gets a heartbeat while text is being written */
    /* Set by the caller before live_view_finish(): */
    int signal;    /* that has killed the program, or 0 */
    bool has_hung; /* flyrec has ended the program */

    bool is_full;
    uint64_t written;
    struct feed feed;
    struct reader reader;
    struct listing *listing;         /* NULL if the view shows a summary instead */
    struct leaks *leaks;             /* NULL if the view does not end with them */
    struct misuse_warnings *misuses; /* NULL if the view gives none */
    bool json;
    uint64_t until;
};

/*
 * The log always has the text of flyrec report; the screen has what the options ask for. The view
 * must not move afterwards.
 */
void live_view_start(struct live_view *view, const struct run_options *options,
                     const struct formats *formats, bool is_log);

/* Starts writing the feed's events up to `until` on the worker. Call worker_wait() after it. */
void live_view_write(struct live_view *view, uint64_t until);

/* Returns false, having said why, if it could not all be written. A closed pipe is no failure. */
bool live_view_finish(struct live_view *view);

void live_view_free(struct live_view *view);
