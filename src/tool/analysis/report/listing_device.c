// SPDX-License-Identifier: MIT
#include "tool/analysis/report/listing_device.h"

#include "tool/analysis/report/listing_record.h"
#include "tool/format/device_point.h"

static void add_line(struct listing *listing, struct printer *printer, const struct event *event,
                     bool is_under_its_launch)
{
    struct device_origin origin = event_origin(event);
    struct text *out = &printer->text;

    if (!is_under_its_launch)
        render_instance(out, event);
    printer_colour(printer, COLOUR_QUIET);
    if (listing->options.times) {
        text_add_moment(out, event_device_time(event));
        text_add_char(out, ' ');
    }
    if (!is_under_its_launch)
        render_device_launch(out, listing->display.catalog, &origin);
    text_add(out, is_under_its_launch ? INDENT "item " : " item ");
    render_item(out, origin.item);
    text_add(out, ": ");
    printer_colour(printer, COLOUR_NONE);
    render_device_message(printer, event, listing->options.source, &listing->message);
}

void listing_hold_device_point(struct listing *listing, const struct event *event)
{
    struct device_origin origin = event_origin(event);
    struct printer *line = &listing->held_line;

    line->colour = listing->printer->colour;
    line->text.length = 0;
    add_line(listing, line, event, true);
    text_add_char(&line->text, '\n');
    backlogs_hold(&listing->backlogs, &origin, &line->text);
}

void list_device_point(struct listing *listing, const struct event *event)
{
    struct event of_process = *event;

    /* Its thread is only the one that happened to make the outlet. */
    of_process.owner.tid = event->owner.process == listing->first_owner.process
                               ? listing->first_owner.tid
                               : event->owner.pid;
    add_line(listing, listing->printer, event, false);
    end_record(listing, &of_process);
}
