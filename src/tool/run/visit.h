// SPDX-License-Identifier: MIT
/* Drains, for a while, the arena of a program that flyrec did not start. */
#pragma once

#include "shared/arena/arena.h"

#include <sys/types.h>

struct visit {
    struct arena arena;
    enum on_full on_full;
    uint64_t deadline; /* on CLOCK_MONOTONIC */
    uint64_t next_check;
    uint32_t doorbell_seen;
    bool finished; /* set by the caller once the trace is written */
};

/*
 * Becomes the arena's one collector. Until visit_begin(), the program notices nothing; and what
 * changes then is only lent (shared/arena/override.h).
 */
bool visit_prepare(struct visit *visit, pid_t pid, struct error *error);

/*
 * `duration_ns` is 0 for no limit. `spool` is noted in the arena, in case this process is killed.
 */
void visit_begin(struct visit *visit, enum on_full on_full, uint64_t duration_ns,
                 const char *spool);

/*
 * Like launch_wait(). It also ends with the duration, SIGINT, SIGTERM and, without nohup, SIGHUP.
 */
bool visit_wait(struct visit *visit, uint64_t timeout_ns);

/*
 * Leaves the arena as the program would have had it. Unless it is `finished`, that still names the
 * spool.
 */
void visit_end(struct visit *visit);
