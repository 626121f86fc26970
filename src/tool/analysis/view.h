// SPDX-License-Identifier: MIT
/* From events to one of the outputs. Live and recorded events take the same way through. */
#pragma once

#include "tool/analysis/last_points/last_points.h"
#include "tool/analysis/leaks/object_tracker.h"
#include "tool/analysis/nan/nan_watch.h"
#include "tool/analysis/report/lines.h"
#include "tool/analysis/report/listing.h"
#include "tool/analysis/stat/groups.h"
#include "tool/analysis/stat/statistics.h"
#include "tool/reader/device_decoder.h"
#include "tool/reader/ranges.h"
#include "tool/reader/scope.h"

enum view_kind {
    VIEW_LISTING,
    VIEW_LINES,
    VIEW_SUMMARY,
    VIEW_SUMMARY_JSON,
    VIEW_NAN, /* only the verdict of --nan, with which the listing and the summaries end too */
    VIEW_NAN_JSON,
    VIEW_LAST_POINTS, /* only those of launches that have not ended, likewise */
    VIEW_NOTHING,     /* only the catalog is wanted */
};

struct view {
    enum view_kind kind;
    struct printer *printer;
    struct catalog catalog;
    struct filter filter;
    bool is_filtered;
    struct joiner joiner;
    struct listing listing;
    struct lines lines;
    struct statistics statistics;
    struct nan_watch nan;
    struct device_decoder decoder;
    struct last_points last_points;
    struct ranges_of_threads ranges;
    struct sites sites;
    struct groups groups;      /* if they are by anything, a summary as text has nothing else */
    struct tracker *tracker;   /* optional: fed too, and summed up at the end */
    const struct place *place; /* optional: only the operations that begin there are wanted */
    uint64_t last_note;        /* when a launch that was reported as overdue began */
    enum {
        COMMANDS_OF_LIBRARIES,
        COMMANDS_ALL, /* and in a summary as text, nothing else */
        COMMANDS_WITH_HISTOGRAMS,
    } commands;
};

/* The view points into itself, so it must stay where it is. */
void view_start(struct view *view, enum view_kind kind, struct printer *printer,
                const struct settings *settings, struct message_selection messages,
                struct listing_options options);

void view_feed(struct view *view, const struct event *event);

/* Whether nothing that is wanted can come at that time or later. */
static inline bool view_is_past(const struct view *view, uint64_t time)
{
    return view->place && time > view->place->to &&
           !joiner_has_begun(&view->joiner, view->place->to);
}

/* For a live view: writes out what is ready, and stops holding it back for what is long overdue. */
void view_keep_up(struct view *view, uint64_t now);

/* Writes the rest. The events' formats must still be there. */
void view_finish(struct view *view);

void view_free(struct view *view);
