// SPDX-License-Identifier: MIT
#include "tool/analysis/report/listing_record.h"

#include "shared/ring/kernel_pages.h"

void add_instance(struct text *out, const struct event *event)
{
    if (LIKELY(!*event_instance_name(event)))
        return;
    text_add_name(out, event->instance->name);
    text_add(out, ": ");
}

void begin_record(struct listing *listing, const struct event *event)
{
    add_instance(out_of(listing), event);
    if (!listing->options.times)
        return;
    printer_colour(listing->printer, COLOUR_QUIET);
    text_add_moment(out_of(listing), event->time);
    text_add_char(out_of(listing), ' ');
    printer_colour(listing->printer, COLOUR_NONE);
}

/* In an interrupt, the task is only the one that happened to be running. */
static void end_kernel_record(struct listing *listing, const struct event *event)
{
    enum kernel_context context =
        kernel_context_of(event->payload[offsetof(struct common_fields, flags)]);

    printer_colour(listing->printer, COLOUR_QUIET);
    text_add(out_of(listing), " [");
    text_add_name(out_of(listing), event->owner.name);
    if (context == KERNEL_IN_TASK)
        text_printf(out_of(listing), ", tid %d]", event->owner.tid);
    else
        text_printf(out_of(listing), ", %s]", kernel_context_name(context));
    printer_colour(listing->printer, COLOUR_NONE);
    text_add_char(out_of(listing), '\n');
}

void end_record(struct listing *listing, const struct event *event)
{
    const struct page_owner *owner = &event->owner, *first = &listing->first_owner;

    if (owner->process == KERNEL_PROCESS) {
        end_kernel_record(listing, event);
        return;
    }
    if (!first->process)
        listing->first_owner = *owner;
    if (owner->process != first->process || owner->tid != first->tid) {
        printer_colour(listing->printer, COLOUR_QUIET);
        text_add(out_of(listing), " [");
        if (owner->process != first->process) {
            text_add(out_of(listing), "pid ");
            text_add_signed(out_of(listing), owner->pid);
            text_add(out_of(listing), owner->tid != owner->pid ? ", " : "");
        }
        if (owner->process == first->process || owner->tid != owner->pid) {
            text_add(out_of(listing), "tid ");
            text_add_signed(out_of(listing), owner->tid);
        }
        text_add_char(out_of(listing), ']');
        printer_colour(listing->printer, COLOUR_NONE);
    }
    text_add_char(out_of(listing), '\n');
}

void add_source(struct printer *printer, const struct point *point)
{
    printer_colour(printer, COLOUR_QUIET);
    text_add(&printer->text, " (");
    text_add_name(&printer->text, point->file);
    text_printf(&printer->text, ":%u)", point->line);
    printer_colour(printer, COLOUR_NONE);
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

void make_lines(struct listing *listing, size_t start)
{
    struct text *out = out_of(listing), *raw = &listing->message;

    if (is_plain_text(out->data + start, out->length - start))
        return;
    raw->length = 0;
    text_add_bytes(raw, out->data + start, out->length - start);
    out->length = start;
    add_lines(out, raw->data, raw->length);
}
