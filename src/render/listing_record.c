// SPDX-License-Identifier: MIT
#include "render/listing_record.h"

void begin_record(struct listing *listing, const struct event *event)
{
    if (!listing->options.times)
        return;
    printer_colour(listing->printer, COLOUR_QUIET);
    text_add_moment(out_of(listing), event->time);
    text_add_char(out_of(listing), ' ');
    printer_colour(listing->printer, COLOUR_NONE);
}

void end_record(struct listing *listing, const struct event *event)
{
    const struct page_owner *owner = &event->owner, *first = &listing->first_owner;

    if (!first->process)
        listing->first_owner = *owner;
    if (owner->process != first->process || owner->tid != first->tid) {
        printer_colour(listing->printer, COLOUR_QUIET);
        text_add(out_of(listing), " [");
        if (owner->process != first->process)
            text_printf(out_of(listing), "pid %d%s", owner->pid,
                        owner->tid != owner->pid ? ", " : "");
        if (owner->process == first->process || owner->tid != owner->pid)
            text_printf(out_of(listing), "tid %d", owner->tid);
        text_add_char(out_of(listing), ']');
        printer_colour(listing->printer, COLOUR_NONE);
    }
    text_add_char(out_of(listing), '\n');
}

void add_lines(struct text *out, const char *text, size_t length)
{
    const char *end = text + length;

    while (end > text && (end[-1] == '\n' || end[-1] == '\r'))
        end--;
    for (const char *stop; text < end; text = stop + 1) {
        for (stop = text; stop < end && *stop != '\n' && *stop != '\t';)
            stop++;

        bool breaks = stop < end && *stop == '\n';

        text_add_safe(out, text,
                      (size_t)(stop - text) - (breaks && stop > text && stop[-1] == '\r'));
        text_add(out, stop == end ? "" : breaks ? "\n" INDENT : INDENT);
    }
}
