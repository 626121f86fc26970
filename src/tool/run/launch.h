// SPDX-License-Identifier: MIT
/* Runs the program, follows its children, and passes on signals and its status. */
#pragma once

#include "shared/arena/scoreboard.h"
#include "tool/host/environment.h"

#include <sys/types.h>

struct launch {
    struct arena arena;
    struct scoreboard *scoreboard; /* NULL unless there are triggers or --hang */
    struct arena_header as_launched;
    char **argv;
    char *path;
    pid_t pid;
    int control;          /* a socket that lets the child exec, and reports a failed exec */
    const char *obstacle; /* why it cannot be traced, as the user has been told; or NULL */
    bool ended;
    bool was_ended;   /* by launch_end() */
    bool interrupted; /* by launch_end() or a signal to flyrec, before the program ended */
    int status;       /* from wait */
    uint64_t ended_at;
    bool said_waiting;
    uint32_t doorbell_seen;
};

/*
 * For a recording that has started no program. The handler gets SIGINT, SIGTERM and, except under
 * nohup, SIGHUP. A closed pipe or too large a file makes the write fail, and does not end flyrec.
 */
void launch_catch_stop_signals(void (*handler)(int signal));

/*
 * Creates the arena and the process, but does not run the program yet, so that the caller can still
 * fail. Returns 0, or says why not and returns the status to exit with. If `argv` is empty, there
 * is no process, `pid` is 0, and launch_wait() goes on until flyrec is told to stop.
 */
int launch_prepare(struct launch *launch, char **argv, const struct settings *settings,
                   enum on_full on_full);

/* Ends a prepared launch without running anything. */
void launch_cancel(struct launch *launch);

/*
 * Lets the program run. Returns like launch_prepare(). Open all outputs first: flyrec gives up the
 * pipes and sockets that it has inherited, except for standard error.
 */
int launch_go(struct launch *launch);

/*
 * Sleeps until a writer rings the doorbell, a process ends, or `timeout_ns` has passed, unless one
 * of these has happened since the last call. Returns false once nothing is left to follow. Between
 * two calls, every writer that waits must be served, or that writer concludes that its ring is
 * damaged.
 */
bool launch_wait(struct launch *launch, uint64_t timeout_ns);

/* Whether the program has ended badly, and not because it was told to end. */
static inline bool launch_has_failed(const struct launch *launch)
{
    return launch->ended && launch->status != 0 && !launch->interrupted;
}

/* Signals the program, and `culprit` too if that still writes to the arena. */
void launch_end(struct launch *launch, pid_t culprit, int signal);

void launch_close(struct launch *launch, bool keep_arena);

/* The program's exit status; if a signal killed it, the same signal ends this process. */
int launch_pass_on_status(const struct launch *launch);
