// SPDX-License-Identifier: MIT
/* What all records have in common, and the records that need only one event. */
#include "shared/events/commands.h"
#include "shared/events/levels.h"
#include "shared/ring/kernel_pages.h"
#include "tool/analysis/report/records.h"
#include "tool/format/fields.h"
#include "tool/format/site.h"
#include "tool/reader/lookup.h"
#include "tool/reader/names.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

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

/* In an interrupt, the task is just the one that happened to be running, so it is not shown. */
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

void end_record_at(struct listing *listing, const struct event *event, uint32_t site)
{
    const struct site *resolved = sites_resolve(&listing->reader->sites, site);

    if (listing->timed) {
        text_add(out_of(listing), " <");
        text_add_duration(out_of(listing),
                          listing->timed->exit->time - listing->timed->entry->time);
        text_add_char(out_of(listing), '>');
        listing->timed = NULL;
    }
    site_add_line(out_of(listing), " at ", resolved);
    end_record(listing, event);
    site_add_stack(out_of(listing), INDENT, resolved);
}

void escape_from(struct listing *listing, size_t start)
{
    struct text *out = out_of(listing), *raw = &listing->message;

    if (is_plain_text(out->data + start, out->length - start))
        return;
    raw->length = 0;
    text_add_bytes(raw, out->data + start, out->length - start);
    out->length = start;
    render_lines(out, raw->data, raw->length);
}

void add_coloured(struct listing *listing, enum colour colour, const char *string)
{
    printer_colour(listing->printer, colour);
    text_add(out_of(listing), string);
    printer_colour(listing->printer, COLOUR_NONE);
}

void add_byte_count(struct text *out, uint64_t bytes)
{
    text_add(out, ", ");
    text_add_unsigned(out, bytes);
    text_add(out, " byte");
    text_add(out, plural(bytes));
}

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
        escape_from(listing, start);
}

static void list_point(struct listing *listing, const struct message_plan *plan,
                       const struct event *event)
{
    const struct point *point = &event->format->point;
    struct text *out = out_of(listing);

    /* An operator has a record of its own, which says all that its span does. */
    if ((point->kind == POINT_BEGIN || point->kind == POINT_END) &&
        strcmp(point->channel, OPERATOR_CHANNEL) == 0)
        return;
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

static void list_offload_post(struct listing *listing, const struct event *event)
{
    struct offload_post_event post;

    if (listing->options.brief)
        return;
    event_decode(event, &post);
    begin_record(listing, event);
    text_add_name(out_of(listing), span_string(post.provider));
    text_printf(out_of(listing), " post 0x%" PRIx64 " to queue 0x%" PRIx64, post.udata, post.queue);
    end_record(listing, event);
}

static void add_counters(struct text *out, const struct offload_end_event *end)
{
    const struct {
        const char *name;
        int64_t value;
    } counters[] = {{"cross", end->cross},    {"split", end->split}, {"unzip", end->unzip},
                    {"copy", end->copy},      {"retry", end->retry}, {"nomap", end->nomap},
                    {"emulate", end->emulate}};

    for (size_t i = 0; i < COUNT_OF(counters); i++)
        if (counters[i].value > 0)
            text_printf(out, " %s=%" PRId64, counters[i].name, counters[i].value);
}

static void list_offload_end(struct listing *listing, const struct event *event)
{
    struct text *out = out_of(listing);
    struct offload_end_event end;

    event_decode(event, &end);
    begin_record(listing, event);
    text_add_name(out, span_string(end.provider));
    if (end.posted)
        text_printf(out, " poll 0x%" PRIx64 " ", end.udata);
    else
        text_add(out, " execute ");
    printer_colour(listing->printer, COLOUR_KERNEL);
    if (*span_string(end.name))
        text_add_name(out, span_string(end.name));
    else
        text_printf(out, "command %u", FLYREC_FILTER_COMMAND(end.filter));
    printer_colour(listing->printer, COLOUR_NONE);
    if (end.elements >= 0)
        text_printf(out, " elements=%" PRId64, end.elements);
    add_counters(out, &end);
    printer_colour(listing->printer, end.status ? COLOUR_ERROR : COLOUR_NONE);
    if (end.status)
        text_printf(out, " = error %d", end.status);
    else
        text_printf(out, " = %" PRIu64, end.count);
    printer_colour(listing->printer, COLOUR_NONE);
    if (end.latency_ns >= 0) {
        text_add(out, "; ");
        text_add_duration(out, (uint64_t)end.latency_ns);
    }
    end_record(listing, event);
}

static void list_allocation(struct listing *listing, const struct event *event)
{
    struct text *out = out_of(listing);
    struct allocate_event allocation;

    event_decode(event, &allocation);
    begin_record(listing, event);
    text_add(out, "create ");
    render_memory(out, allocation.kind, allocation.memory, 0, false);
    if (allocation.parent != OBJECT_NONE && allocation.kind != MEMORY_IMAGE) {
        text_add(out, " = ");
        render_memory(out, allocation.kind, allocation.parent, allocation.offset, true);
    }
    const char *shape = allocation.kind == MEMORY_SHARED && !allocation.block
                            ? "SVM"
                            : span_string(allocation.shape);
    bool is_remark = *shape && allocation.kind != MEMORY_IMAGE;

    text_add(out, is_remark ? " (" : *shape ? " " : "");
    text_add_name(out, shape);
    text_add(out, is_remark ? ")" : "");
    add_byte_count(out, allocation.bytes);
    if (allocation.flags) {
        text_add(out, ", ");
        render_field(out, event, format_field(event->format, "flags"));
    }
    if (allocation.parent != OBJECT_NONE && allocation.kind == MEMORY_IMAGE)
        text_printf(out, ", in #%" PRId64 "+%" PRIu64, allocation.parent, allocation.offset);
    end_record_at(listing, event, allocation.site);
}

static void list_release(struct listing *listing, const struct event *event)
{
    struct release_event release;

    event_decode(event, &release);

    uint64_t key = object_key(event, release.memory);

    free(map_get(&listing->buffer_types, key));
    map_set(&listing->buffer_types, key, NULL);
    begin_record(listing, event);
    text_add(out_of(listing), "release ");
    render_memory(out_of(listing), release.kind, release.memory, 0, false);
    text_add(out_of(listing), release.with_context ? " with its context" : "");
    end_record_at(listing, event, release.site);
}

static void list_warning(struct listing *listing, const struct event *event)
{
    struct warning_event warning;

    event_decode(event, &warning);
    begin_record(listing, event);
    add_coloured(listing, COLOUR_WARNING, "warning: ");
    text_add_with_kernels(out_of(listing), span_string(warning.message));
    end_record(listing, event);
}

static void list_fault(struct listing *listing, const struct event *event)
{
    begin_record(listing, event);
    add_coloured(listing, COLOUR_ERROR, "fault: ");
    render_fault(out_of(listing), event);
    end_record(listing, event);
}

static void list_build_log(struct listing *listing, const struct event *event)
{
    struct text *out = out_of(listing);
    struct build_log_event build;

    event_decode(event, &build);
    begin_record(listing, event);
    text_printf(out, "build log of program #%" PRId64 " on device #%" PRId64 ":", build.program,
                build.device);
    end_record(listing, event);
    if (*span_string(build.log)) {
        text_add(out, INDENT);
        render_lines(out, build.log.data, strlen(build.log.data));
        text_add_char(out, '\n');
    }
}

void list_off_cpu(struct listing *listing, const struct event *event)
{
    const struct page_owner *first = &listing->first_owner;
    struct text *out = out_of(listing);
    struct off_cpu_event period;

    event_decode(event, &period);
    if (!period.duration_ns)
        return;
    begin_record(listing, event);
    printer_colour(listing->printer, COLOUR_QUIET);
    text_add(out, period.preempted ? "off_cpu: preempted for " : "off_cpu: asleep for ");
    text_add_duration(out, period.duration_ns);
    if (event->owner.pid != first->pid && event->owner.pid != event->owner.tid)
        text_printf(out, " [pid %d, tid %d]", event->owner.pid, event->owner.tid);
    else if (event->owner.tid != first->tid)
        text_printf(out, " [%s %d]", event->owner.pid != first->pid ? "pid" : "tid",
                    event->owner.tid);
    printer_colour(listing->printer, COLOUR_NONE);
    text_add_char(out, '\n');
}

void list_gap(struct listing *listing, const struct event *event)
{
    begin_record(listing, event);
    printer_colour(listing->printer, COLOUR_WARNING);
    text_printf(out_of(listing), "--- %" PRIu64 "%s event%s ", event->lost,
                event->lost_uncounted ? " or more" : "",
                plural(event->lost + event->lost_uncounted));
    if (event_is_foreign(event)) {
        text_printf(out_of(listing), "of CPU %u ", event_cpu(event));
    } else if (event_is(event, &off_cpu_schema)) {
        text_add(out_of(listing), "of off_cpu ");
    } else if (event_is_from_device(event)) {
        text_add(out_of(listing), "of a device ");
    } else if (event->format->role == FORMAT_POINT) {
        text_add(out_of(listing), "of ");
        text_add_name(out_of(listing), event->format->system);
        text_add_char(out_of(listing), ' ');
    }
    text_add(out_of(listing), "lost here ---");
    printer_colour(listing->printer, COLOUR_NONE);
    text_add_char(out_of(listing), '\n');
}

void list_event(struct listing *listing, const struct event *event)
{
    if (event_is_message(event))
        list_message(listing, event);
    else if (event_is(event, &allocate_schema))
        list_allocation(listing, event);
    else if (event_is(event, &release_schema))
        list_release(listing, event);
    else if (event_is(event, &warning_schema))
        list_warning(listing, event);
    else if (event_is(event, &fault_schema))
        list_fault(listing, event);
    else if (event_is(event, &build_log_schema))
        list_build_log(listing, event);
    else if (event_is(event, &offload_post_schema))
        list_offload_post(listing, event);
    else if (event_is(event, &offload_end_schema))
        list_offload_end(listing, event);
}
