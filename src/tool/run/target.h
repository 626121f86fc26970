// SPDX-License-Identifier: MIT
/* Finds out from /proc what `-p PID` can do with a process, and says why not. */
#pragma once

#include "shared/arena/arena.h"

#include <sys/types.h>

struct target {
    pid_t pid;
    bool has_tracer; /* libflyrec-preload.so is loaded into it */
    int standby;     /* our own descriptor of its standby arena, or -1 */
    char arena[PATH_MAX];
};

/*
 * Finds the arena of a running process. If the process has the tracer but has not used it yet, this
 * waits for that, up to `patience_ns` unless that is 0. On success, call target_close().
 */
bool target_find(struct target *target, pid_t pid, uint64_t patience_ns, bool is_quiet,
                 struct error *error);

void target_close(struct target *target);

/* Fails with the message for a tracer that takes no requests of this version's. */
bool target_refuse_version(const struct target *target, struct error *error);

/* The process's command line: each word ends with a NUL. Empty if it cannot be read. */
struct text;
void target_read_command(pid_t pid, struct text *words);
