// SPDX-License-Identifier: MIT
#include "tool/analysis/report/listing_record.h"

#include "shared/ring/kernel_pages.h"

void begin_record(struct listing *listing, const struct event *event)
{
    render_instance(out_of(listing), event);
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

void make_lines(struct listing *listing, size_t start)
{
    struct text *out = out_of(listing), *raw = &listing->message;

    if (is_plain_text(out->data + start, out->length - start))
        return;
    raw->length = 0;
    text_add_bytes(raw, out->data + start, out->length - start);
    out->length = start;
    render_lines(out, raw->data, raw->length);
}
