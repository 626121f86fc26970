// SPDX-License-Identifier: MIT
/* Foreign events in a listing, in the columns of trace-cmd report -t. */
#include "tool/analysis/report/records.h"
#include "tracedat/context.h"
#include "tracedat/foreign_text.h"
#include "util/alloc.h"

#include <stdlib.h>

#define TASK_WIDTH 16
#define TID_WIDTH 5
#define SECONDS_WIDTH 5
#define TICKS_WIDTH 12
#define NAME_WIDTH 20
#define HEADING_SLOTS 16384

/* The task and CPU columns, which begin each line of one thread on one CPU. */
struct task_heading {
    const char *comm;
    uint32_t stream;
    int32_t tid;
    struct text text;
};

static void pad_from(struct text *out, size_t start, size_t width)
{
    text_add_spaces(out, width - min_u64(width, out->length - start));
}

static void write_heading(struct text *out, const struct event *event)
{
    render_instance(out, event);
    text_add_spaces(out, TASK_WIDTH - strnlen(event->comm, TASK_WIDTH));
    text_add_name(out, event->comm);
    text_add_char(out, '-');

    size_t start = out->length;

    text_add_signed(out, event->owner.tid);
    pad_from(out, start, TID_WIDTH);
    text_add(out, " [");
    if (event_cpu(event) < 1000)
        text_add_digits(out, event_cpu(event), 3);
    else
        text_add_unsigned(out, event_cpu(event));
    text_add(out, "] ");
}

static void add_heading(struct listing *listing, const struct event *event)
{
    uint64_t key = (uint64_t)event->stream << 32 | (uint32_t)event->owner.tid;

    if (!listing->headings)
        listing->headings = xzalloc(HEADING_SLOTS * sizeof *listing->headings);

    struct task_heading *heading = &listing->headings[hash_slot(key, HEADING_SLOTS - 1)];

    if (heading->comm != event->comm || heading->stream != event->stream ||
        heading->tid != event->owner.tid) {
        *heading = (struct task_heading){.comm = event->comm,
                                         .stream = event->stream,
                                         .tid = event->owner.tid,
                                         .text = heading->text};
        heading->text.length = 0;
        write_heading(&heading->text, event);
    }
    text_add_bytes(out_of(listing), heading->text.data, heading->text.length);
}

static void add_time(struct text *out, const struct event *event)
{
    bool in_ticks = event->instance->in_ticks;
    size_t width = in_ticks ? TICKS_WIDTH : SECONDS_WIDTH;

    for (uint64_t next = in_ticks ? 10 : 10 * NS_PER_SECOND; width > 1 && event->time >= next;
         next *= 10)
        width--;
    text_add_spaces(out, width - 1);
    if (in_ticks)
        text_add_unsigned(out, event->time);
    else
        text_add_exact_moment(out, event->time);
}

static const struct text *label_of(struct listing *listing, const struct format *format)
{
    struct text *label = map_get(&listing->labels, format->id);

    if (!label) {
        map_set(&listing->labels, format->id, label = xzalloc(sizeof *label));
        text_add(label, ": ");
        text_add_name(label, format->name);
        text_add(label, ": ");
        pad_from(label, 0, NAME_WIDTH + strlen(": : "));
    }
    return label;
}

/* `exit` is NULL unless the event is the entry of a function that called no other. */
static void add_line(struct listing *listing, const struct event *event, const struct event *exit)
{
    const struct text *label = label_of(listing, event->format);
    struct text *out = out_of(listing);

    printer_colour(listing->printer, COLOUR_QUIET);
    add_heading(listing, event);
    if (listing->options.latency) {
        context_write(out, context_of(event));
        text_add_char(out, ' ');
    }
    add_time(out, event);
    printer_colour(listing->printer, COLOUR_NONE);
    text_add_bytes(out, label->data, label->length);

    size_t start = out->length;

    if (exit)
        graph_write_leaf(out, event, exit);
    else
        foreign_write_text(out, event);
    if (!event->format->foreign->is_plain)
        escape_from(listing, start);
    text_add_char(out, '\n');
}

void list_graph_entry(struct listing *listing)
{
    if (listing->graph_entry.format)
        add_line(listing, &listing->graph_entry, NULL);
    listing->graph_entry.format = NULL;
}

void list_foreign(struct listing *listing, const struct event *event)
{
    if (listing->graph_entry.format && graph_is_leaf(&listing->graph_entry, event)) {
        add_line(listing, &listing->graph_entry, event);
        listing->graph_entry.format = NULL;
        return;
    }
    list_graph_entry(listing);
    if (event->format->foreign->graph == GRAPH_ENTRY) {
        listing->graph_payload.length = 0;
        event_copy(&listing->graph_entry, event, text_extend(&listing->graph_payload, event->size));
    } else {
        add_line(listing, event, NULL);
    }
}

static void free_label(void *label)
{
    text_free(label);
    free(label);
}

void list_foreign_free(struct listing *listing)
{
    for (size_t i = 0; listing->headings && i < HEADING_SLOTS; i++)
        text_free(&listing->headings[i].text);
    free(listing->headings);
    map_free(&listing->labels, free_label);
    text_free(&listing->graph_payload);
}
