// SPDX-License-Identifier: MIT
/* A trace as text for people: calls, launches with their values, transfers and buffers. */
#pragma once

#include "tool/analysis/report/backlog.h"
#include "tool/format/launch.h"
#include "tool/format/message.h"
#include "tool/reader/reader.h"

struct listing_options {
    bool brief;      /* of the calls, only those that failed or never returned */
    bool names_only; /* launches without their arguments */
    bool times;      /* each record's time, and each call's duration */
    bool source;     /* the file and line of each trace point */
};

struct listing {
    struct listing_options options; /* set by whoever adds the analysis */
    struct reader *reader;
    struct printer *printer;
    struct display display;
    uint64_t last_note;            /* when the last launch that was reported as overdue began */
    struct page_owner first_owner; /* its records carry no mark of their thread */
    struct map buffer_types;       /* the last that a kernel gave each */
    struct text message;
    struct backlogs backlogs;
    struct printer held_line; /* is never written out */
    struct message_plans plans;
    /* For foreign events: */
    struct heading *headings;
    struct map labels;
    struct event held_entry; /* has no format while none is held */
    struct text held_payload;
};

extern const struct analysis listing_analysis;

/* Live only: stops holding records back for an operation that is long overdue. */
void listing_keep_up(struct listing *listing, uint64_t now);

/* Prints the records of one operation. */
void list_operation(struct listing *listing, const struct operation *operation);
