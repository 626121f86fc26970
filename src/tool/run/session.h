// SPDX-License-Identifier: MIT
/* Passes a running program's events to the trace file, the screen, the log and the triggers. */
#pragma once

#include "tool/collect/receiver.h"
#include "tool/collect/system/sources.h"
#include "tool/recover/driver_traces.h"
#include "tool/run/early_answer.h"
#include "tool/run/launch.h"
#include "tool/run/live_view.h"
#include "tool/run/visit.h"
#include "tool/run/watch.h"

struct live_session {
    /* Set by the caller: */
    const struct settings *settings;
    struct launch *launch;
    struct visit *visit;     /* or NULL; with one, `launch` has only the arena and the pid */
    struct trace_file *file; /* these three may be NULL */
    struct live_view *screen, *log;
    struct driver_traces *drivers;
    struct system_sources system;

    struct receiver receiver; /* unused if only a trace file is written */
    struct early_answer nan;  /* is started only if `record --nan` can use it */
    struct feed trigger_feed;
    struct trigger_watch watch; /* is started only if a trigger is armed */
    uint64_t hung_at;           /* 0 unless the program has been told to end */
    pid_t hung_process;
    bool has_said_unwritten;
    const char *stopped; /* why tracing stopped before the program ended, or NULL */
};

/* Returns the formats that the views are to be started with. */
const struct formats *session_start(struct live_session *session);

/* Collects all events until the program ends, --duration is over, or a size cap is reached. */
void session_follow(struct live_session *session);

/* The drain that has seen all events. */
const struct drain *session_drain(const struct live_session *session);

void session_free(struct live_session *session);
