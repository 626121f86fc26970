// SPDX-License-Identifier: MIT
/* Attaches as the collector to the arena of a running program that flyrec did not start. */
#pragma once

#include "tool/run/target.h"

struct attachment {
    struct target target;
    struct arena arena;
    bool is_interrupted; /* attachment_wait() has ended while the program runs on */
    enum on_full on_full;
    uint64_t deadline; /* on CLOCK_MONOTONIC */
    uint64_t next_check;
    uint32_t doorbell_seen;
    bool finished; /* set by the caller once the trace is written */
};

/*
 * Becomes the arena's only collector. The program notices nothing until attachment_begin(). Changes
 * made then are undone even if this process is killed. The rest is as for target_find().
 */
bool attachment_prepare(struct attachment *attachment, pid_t pid, uint64_t patience_ns,
                        bool is_quiet, struct error *error);

/*
 * `duration_ns` is 0 for no limit. `spool` is noted in the arena, in case this process is killed;
 * it may be NULL.
 */
void attachment_begin(struct attachment *attachment, enum on_full on_full, uint64_t duration_ns,
                      const char *spool);

/*
 * Like launch_wait(). It also ends with the duration, SIGINT, SIGTERM and, without nohup, SIGHUP.
 */
bool attachment_wait(struct attachment *attachment, uint64_t timeout_ns);

/* Restores the arena's settings. Unless `finished` is set, the arena still names the spool. */
void attachment_end(struct attachment *attachment);
