// SPDX-License-Identifier: MIT
/*
 * Fires the triggers of --on, and --hang. The program stores each failure and NaN in a latch, which
 * is a slot of the scoreboard. A hang is found from the live events, and from the scoreboard where
 * those have gaps.
 */
#pragma once

#include "shared/settings/settings.h"
#include "tool/analysis/incident/hang_watch.h"
#include "tool/analysis/incident/rate_limit.h"
#include "tool/reader/reader.h"

/* One occasion on which a trigger fires. */
struct trigger_hit {
    enum trigger trigger;
    bool ends_program; /* it is --hang that has fired, and none of --on */
    uint64_t time;
    uint32_t site;   /* or 0 */
    int64_t status;  /* of the call, or of the command on the device; or from nan_status() */
    const char *nan; /* for TRIGGER_NAN: which launch wrote what where */
    /* The events of the cause: a call with its command, a command with its end, or a fault. */
    const struct event *events;
    size_t event_count;
    const struct scoreboard_holding *allocation_totals; /* SCOREBOARD_HOLDINGS rows */
};

struct triggers {
    /* Set by the caller, before triggers_start(): */
    const struct settings *settings; /* say which triggers are on */
    struct hang_evidence evidence;
    void (*fire)(void *context, const struct trigger_hit *hit);
    void *context;

    /* The state of the run, which `fire` may read: */
    struct hang_watch hang; /* has the commands that are in flight */
    struct reader reader;   /* takes the live events, with reader_feed(); it has the sites */
    uint64_t lost;          /* events of calls and commands */

    struct rate_limit rate_limits[TRIGGER_COUNT];
    uint64_t passed_over[TRIGGER_COUNT];
    size_t sites_kept; /* how many sites were left after the last cleanup */
    uint64_t latches_seen, next_latch_at, swept_at;
    struct scoreboard_latch *last_passed_over; /* if nothing has fired since; or NULL */
    bool has_ended_program;
};

/* The struct points into itself from here on, so it must not move. */
void triggers_start(struct triggers *triggers);

/* All events up to `now` have been fed. Call it every 50 ms or so. */
void triggers_keep_up(struct triggers *triggers, uint64_t now);

/*
 * Call it when no more events will come, while their formats are still there. If the program has
 * failed, the last cause fires even if the rate limit held it back.
 */
void triggers_finish(struct triggers *triggers, bool program_has_failed);

/* How many causes of that trigger have been passed over, without firing, so far. */
uint64_t triggers_passed_over(const struct triggers *triggers, enum trigger trigger);

void triggers_free(struct triggers *triggers);

const char *trigger_name(enum trigger trigger);
