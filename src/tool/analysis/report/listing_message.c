// SPDX-License-Identifier: MIT
#include "tool/analysis/report/listing_message.h"

#include "shared/events/levels.h"
#include "tool/analysis/report/listing_record.h"
#include "tool/reader/lookup.h"

static void add_message(struct listing *listing, const struct message_plan *plan,
                        const struct event *event)
{
    const struct point *point = &event->format->point;
    struct text *out = out_of(listing);

    if (point->kind == POINT_END) {
        text_add(out, "end ");
        text_add_safe(out, point->format, point_name_length(point->format));
        text_add(out, "; ");
        text_add_duration(out, named_number(event, "duration_ns"));
        return;
    }
    if (point->kind == POINT_BEGIN)
        text_add(out, "begin ");

    size_t start = out->length;

    render_planned_message(out, plan, event);
    if (!plan || !plan->is_plain)
        make_lines(listing, start);
}

static void list_point(struct listing *listing, const struct message_plan *plan,
                       const struct event *event)
{
    const struct point *point = &event->format->point;
    struct text *out = out_of(listing);

    begin_record(listing, event);
    printer_colour(listing->printer, point->level <= LEVEL_CRIT    ? COLOUR_ERROR
                                     : point->level < LEVEL_NOTICE ? COLOUR_WARNING
                                                                   : COLOUR_QUIET);
    if (plan)
        text_add_bytes(out, plan->heading.data, plan->heading.length);
    else
        render_message_heading(out, point);
    printer_colour(listing->printer, COLOUR_NONE);
    add_message(listing, plan, event);
    if (point->line && point->kind != POINT_END &&
        (listing->options.source || point->kind == POINT_ASSERTION))
        render_source(listing->printer, point);
    end_record(listing, event);
}

void list_message(struct listing *listing, const struct event *event)
{
    struct message message;

    if (event->format->role == FORMAT_POINT) {
        list_point(listing, message_plan_for(&listing->plans, event->format), event);
    } else if (message_open(&message, event)) {
        list_point(listing, NULL, &message.event);
        message_close(&message);
    }
}
