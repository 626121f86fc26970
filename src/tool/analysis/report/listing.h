// SPDX-License-Identifier: MIT
/* A trace as text for people: calls, launches with their values, transfers and buffers. */
#pragma once

#include "tool/analysis/report/held_points.h"
#include "tool/format/launch.h"
#include "tool/format/message.h"
#include "tool/reader/operators.h"
#include "tool/reader/process_ranks.h"
#include "tool/reader/reader.h"

struct listing_options {
    bool brief;      /* of the calls, only those that failed or never returned */
    bool names_only; /* launches without their arguments */
    bool times;      /* each record's time, and each call's duration */
    bool call_times; /* each call's duration, on its launch or transfer if it has no line itself */
    bool latency;    /* the flags and the preempt count of each foreign event */
    bool source;     /* the file and line of each trace point */
};

struct listing {
    struct listing_options options; /* set by the caller */
    struct reader *reader;
    struct printer *printer;
    struct display display;
    uint64_t last_note;            /* when the last launch that was noted as overdue began */
    struct page_owner first_owner; /* the first thread listed; its records name no thread */
    const struct operation *timed; /* the call whose duration the next record is to show */
    struct process_ranks ranks;
    int64_t own_rank;   /* that of flyrec itself as it recorded, or NO_RANK */
    int64_t usual_rank; /* the printer's, for lines of `own_rank` and of no rank */
    struct operator_call operator_call;
    struct map buffer_types; /* the element type that a kernel last gave each buffer */
    struct text message;     /* scratch */
    struct held_points held;
    struct printer held_line; /* scratch, for a line that goes into `held` */
    struct message_plans plans;
    /* For foreign events: */
    struct task_heading *headings; /* a cache */
    struct map labels;             /* the padded name of each format */
    struct event graph_entry;      /* a function entry that is held back; no format if none */
    struct text graph_payload;
};

extern const struct analysis listing_analysis;

/* Live only: stops holding records back for an operation that is long overdue. */
void listing_keep_up(struct listing *listing, uint64_t now);
