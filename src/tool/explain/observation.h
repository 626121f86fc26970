// SPDX-License-Identifier: MIT
/*
 * One run of the program under `flyrec explain`. It records a trace, follows NaNs, failed calls and
 * hangs as they come, and ends the program once a NaN or a hang is certain.
 */
#pragma once

#include "tool/analysis/nan/verdict.h"
#include "tool/explain/children.h"
#include "tool/explain/failed_calls.h"
#include "tool/explain/hang_evidence.h"
#include "tool/explain/notebook.h"
#include "tool/recover/trace_file.h"
#include "tool/run/watch.h"

#define SLOW_LAUNCH_NS (2 * NS_PER_SECOND) /* after this long, the checker examines a launch */

/* A launch that hangs does so in a replay too, on the device, before the checker gets it. */
#define HUNG_REPLAY_NS NS_PER_SECOND

/* It points into itself, so it must not move. */
struct observation {
    /* Set by the caller; the launch is prepared, and the others are open: */
    const struct invocation *invocation;
    uint64_t hang_ns; /* as the user gave it, or 0 */
    bool keeps_going;
    struct launch launch;
    struct trace_file file;
    struct capture capture;
    struct stash_file stash;

    /* What was seen: */
    struct reader reader;
    struct notebook notebook;
    struct failed_calls failures;
    const struct nan_answer *nan; /* NULL if the program made no call */
    struct seen_call last_call;   /* of those that have a site */
    struct seen_call open_call;   /* the newest that never returned */
    struct seen_call stale_call;  /* the newest that was given a released object */
    struct traced_children children;
    const struct traced_child *crashed_child; /* or NULL; the last and the open call are then its */
    struct slow_launch {
        struct noted_launch *noted; /* set at the end, if the program was ended during it */
        uint64_t id;                /* of the newest launch that ran for long; or 0 */
        json_object *checked;       /* what the checker said of it, or NULL */
        unsigned checks;            /* that have been started */
        uint64_t next_check_ns;     /* how long it must have run before another */
        enum hang_sign sign;
        bool has_ended, was_mentioned;
        bool has_hung;    /* and so flyrec ended the program */
        bool is_deadlock; /* what hung is the host */
        uint64_t waited_ns, hung_at;
    } slow;
    uint64_t ended_at; /* when flyrec told the program to end, or 0 */

    const void *nan_state;
    struct trigger_watch watch;
    struct settings hang_settings;
    struct errand checker; /* of the slow launch */
    struct map examined;   /* by a slow launch's id, the seconds that it had run at the last look */
    uint64_t started_at, next_progress_ns, nan_certain_at, last_event_at, looked_at;
    uint64_t deadlocked_at; /* since when every look has found a deadlock; or 0 */
    bool has_said_waiting;
    pid_t culprit;
};

/* Returns when the program has ended, and all its events have been read. */
void observation_follow(struct observation *run);

/* Says it on standard error, unless the user wants quiet. */
void observation_say(const struct observation *run, const char *format, ...) PRINTF_LIKE(2, 3);

/* "3@scale", on the heap. */
char *noted_launch_name(const struct noted_launch *noted);

/* Sends SIGTERM, and later SIGKILL. */
void observation_end_program(struct observation *run);

/* slow_launch.c has these. The first is to be called often, with all events up to `until` fed. */
void slow_launch_watch(struct observation *run, uint64_t until);
void slow_launch_on_firing(void *context, const struct trigger_hit *hit);
void slow_launch_forget(struct observation *run);

/* NULL once the launch or its process has ended. */
const struct pending_command *slow_launch_command(const struct observation *run);

/* Adds "FILE:LINE", for the `source` of a replay's answer. */
void finding_add_place(struct text *out, json_object *source);

/* Frees what observation_follow() has made. */
void observation_free(struct observation *run);
