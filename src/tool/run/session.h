// SPDX-License-Identifier: MIT
/* Takes a running program's events to a trace, the live view, a log and triggers. */
#pragma once

#include "tool/collect/receiver.h"
#include "tool/recover/writing.h"
#include "tool/run/launch.h"
#include "tool/run/live_view.h"
#include "tool/run/watch.h"

struct session {
    /* Set by the caller: */
    const struct settings *settings;
    struct launch *launch;
    struct writing *writing; /* these three may be NULL */
    struct live_view *screen, *log;

    struct receiver receiver; /* has a drain if there is more than a trace to write */
    struct feed trigger_feed;
    struct trigger_watch watch; /* is started only if a trigger is armed */
    uint64_t hung_at;           /* 0 unless the program has been told to end */
    pid_t hung_process;
    bool has_said_unwritten;
    const char *stopped; /* why it ended before the program, or NULL */
};

/* Returns the formats that the views are to be started with. */
const struct formats *session_start(struct session *session);

/* Until the program ends, or the window, or a cap is reached. All events have then been taken. */
void session_follow(struct session *session);

/* The drain that has seen all events. */
const struct drain *session_drain(const struct session *session);

void session_free(struct session *session);
