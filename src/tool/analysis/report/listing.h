// SPDX-License-Identifier: MIT
/* A trace as text for people: calls, launches with their values, transfers and buffers. */
#pragma once

#include "tool/analysis/report/backlog.h"
#include "tool/format/launch.h"
#include "tool/format/message_plan.h"
#include "tool/output/printer.h"
#include "tool/reader/filter.h"
#include "tool/reader/sites.h"

struct listing_options {
    bool brief;      /* of the calls, only those that failed or never returned */
    bool names_only; /* launches without their arguments */
    bool times;      /* each record's time, and each call's duration */
    bool source;     /* the file and line of each trace point */
};

/* Set the first four, and zero the rest. */
struct listing {
    struct printer *printer;
    struct filter *filter;
    struct display display;
    struct listing_options options;
    struct sites *sites;
    const char *range;             /* that the next operation's launches are in, or NULL */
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

/* For an operation that has passed the filter. */
void listing_add(struct listing *listing, const struct operation *operation);

/* For a foreign event, or that of a trace point on the host, which is an operation by itself. */
void listing_add_lone(struct listing *listing, const struct event *event);

/* Says that a launch is taking long. It is still listed in full when it ends, or the run does. */
void listing_note_overdue(struct listing *listing, const struct operation *operation);

void listing_free(struct listing *listing);
