// SPDX-License-Identifier: MIT
/* From a trace's events to each run's commands (flight.h) and its threads' stretches. */
#pragma once

#include "tool/analysis/account/flight.h"
#include "tool/analysis/account/scheduling.h"

struct followed_run {
    struct flight flight;
    struct accounted_run result;
    const struct settings *recorded;
    char *host; /* of one of several files; else "" */
    uint64_t first_time, last_time;
    uint64_t end_time;   /* of its recording, or 0 if the trace does not say */
    uint64_t start_time; /* likewise, if `has_start` */
    bool is_wanted, has_begun, has_start;
};

struct account_feed {
    struct reading_plan *plans[UINT16_MAX + 1];
    struct followed_run *runs;
    size_t run_count;
    struct string_map labels; /* the runs of a merged trace */
    struct map streams;
    struct followed_stream *stream; /* of the last event */
    uint32_t stream_id;
    struct scheduling scheduling;
    uint64_t settlings, events_after_scope;
    bool is_import;
};

/* Callbacks of account_analysis. */
void account_start(void *account, struct reader *reader);
void account_take_event(void *account, struct reader *reader, const struct event *event);
void account_take_outside(void *account, struct reader *reader, const struct event *event);

void account_feed_free(struct account_feed *feed);
