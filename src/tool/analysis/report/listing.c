// SPDX-License-Identifier: MIT
/* The listing's analysis, which decides when each record is printed. */
#include "shared/settings/job.h"
#include "tool/analysis/report/records.h"
#include "tool/format/device_point.h"
#include "tool/format/retention.h"

#include <stdlib.h>

#define ORDER_WINDOW 16384
#define OVERDUE_NS (2 * NS_PER_SECOND)
#define OVERDUE_WITH_POINTS_NS (NS_PER_SECOND / 2)

/* A point without a clock gets a dash. The time of its event is only when flyrec read it. */
static void add_point_time(struct text *out, const struct event *event)
{
    size_t start = out->length;

    text_add_moment(out, event_device_time(event));
    if (!event_origin(event).clock_ns) {
        memset(out->data + start, ' ', out->length - start);
        out->data[out->length - 1] = '-';
    }
    text_add_char(out, ' ');
}

static void add_point_line(struct listing *listing, struct printer *printer,
                           const struct event *event, bool is_under_its_launch)
{
    struct device_origin origin = event_origin(event);
    struct text *out = &printer->text;

    if (!is_under_its_launch)
        render_instance(out, event);
    printer_colour(printer, COLOUR_QUIET);
    if (listing->options.times)
        add_point_time(out, event);
    if (!is_under_its_launch)
        render_device_launch(out, listing->display.catalog, &origin);
    text_add(out, is_under_its_launch ? INDENT "item " : " item ");
    render_item(out, origin.item);
    text_add(out, ": ");
    printer_colour(printer, COLOUR_NONE);
    render_device_message(printer, event, listing->options.source, &listing->message);
}

static void hold_device_point(struct listing *listing, const struct event *event)
{
    struct device_origin origin = event_origin(event);
    struct printer *line = &listing->held_line;

    line->colour = listing->printer->colour;
    line->text.length = 0;
    add_point_line(listing, line, event, true);
    text_add_char(&line->text, '\n');
    listing->held.shows_times = listing->options.times;
    held_points_add(&listing->held, &origin, &line->text);
}

static void list_device_point(struct listing *listing, const struct event *event)
{
    struct event of_process = *event;

    /* The event's thread is just the one that created the device buffer, so it is not shown. */
    of_process.owner.tid = event->owner.process == listing->first_owner.process
                               ? listing->first_owner.tid
                               : event->owner.pid;
    add_point_line(listing, listing->printer, event, false);
    end_record(listing, &of_process);
}

static int64_t find_own_rank(const struct trace *trace)
{
    struct job_place place =
        trace ? (struct job_place){.rank = metadata_number(&trace->metadata, META_RANK),
                                   .size = metadata_number(&trace->metadata, META_JOB_SIZE)}
              : job_place_find(NULL);

    return rank_has_others(place.rank, place.size) ? (int64_t)place.rank : NO_RANK;
}

/* A trace of one rank needs no tags, and in a merged one each line has its file's name. */
static void tag_with_rank(struct listing *listing, const struct event *event)
{
    int64_t rank = process_ranks_find(&listing->ranks, listing->display.catalog, event);

    if (listing->ranks.by_process.count)
        printer_set_rank(listing->printer,
                         rank == NO_RANK || rank == listing->own_rank || *event_instance_name(event)
                             ? listing->usual_rank
                             : rank);
}

static void start(void *state, struct reader *reader)
{
    struct listing *listing = state;

    listing->reader = reader;
    listing->printer = reader->printer;
    listing->display =
        (struct display){.asked = reader->filter.settings, .catalog = &reader->catalog};
    listing->own_rank = find_own_rank(reader->trace);
    listing->usual_rank = printer_rank(reader->printer);
    /* No analysis that shares the live view's pass takes such calls either. */
    reader->joiner.drops_arguments = !reader->trace && listing->options.brief;
    if (!reader->trace)
        return;
    /* Foreign events always show their times, so flyrec's events in the same trace do too. */
    listing->options.times |=
        !trace_is_recording(reader->trace) || reader->trace->file.instance_count > 1;
    retention_print_heading(reader->printer, &reader->trace->metadata);
}

/* Prints the lines of the trace points that have waited for this launch. */
static void release_points(void *state, struct reader *reader, const struct operation *operation)
{
    struct listing *listing = state;

    if (!operation->command || !map_get(&listing->held.by_command, operation->id))
        return;
    tag_with_rank(listing, operation->command);
    held_points_release(&listing->held, operation->id, reader->printer, true);
}

static void add_operation(void *listing, struct reader *reader, const struct operation *operation)
{
    tag_with_rank(listing, &operation->parts->event);
    list_operation(listing, operation);
    release_points(listing, reader, operation);
}

static bool goes_under_its_launch(void *state, struct reader *reader, const struct event *point)
{
    uint64_t command = event_origin(point).command;
    const struct operation *launch = map_get(&reader->joiner.commands, command);

    return launch && !point->lost && filter_lists_launches(&reader->filter, launch) &&
           held_points_has_room(&((struct listing *)state)->held, command);
}

static void add_standalone(void *listing, struct reader *reader, const struct event *event)
{
    bool is_from_device = format_is_device_point(event->format);

    if (is_from_device && goes_under_its_launch(listing, reader, event)) {
        hold_device_point(listing, event);
        return;
    }
    tag_with_rank(listing, event);
    if (event_is_foreign(event)) {
        list_foreign(listing, event);
    } else if (event_is(event, &off_cpu_schema)) {
        list_graph_entry(listing);
        list_off_cpu(listing, event);
    } else {
        list_graph_entry(listing);
        (is_from_device ? list_device_point : list_message)(listing, event);
    }
    printer_pause(reader->printer);
}

/* When many launches are queued behind a slow one, only the first gets a "waiting" line. */
static void note_overdue(void *state, struct reader *reader, const struct operation *operation)
{
    struct listing *listing = state;
    const struct event *command = operation->command;
    struct launch_event launch;

    if (!command)
        return;
    tag_with_rank(listing, command);
    if (event_is(command, &launch_schema) && (command->time - listing->last_note >= OVERDUE_NS ||
                                              map_get(&listing->held.by_command, operation->id))) {
        listing->last_note = command->time;
        event_decode(command, &launch);
        printer_colour(reader->printer, COLOUR_QUIET);
        text_add(out_of(listing), "... waiting for ");
        render_launch_name(out_of(listing), &launch);
        printer_colour(reader->printer, COLOUR_NONE);
        end_record_at(listing, command, launch.site);
    }
    held_points_release(&listing->held, operation->id, reader->printer, false);
}

void listing_keep_up(struct listing *listing, uint64_t now)
{
    if (now > OVERDUE_NS)
        joiner_hurry(&listing->reader->joiner,
                     now - (listing->held.bytes ? OVERDUE_WITH_POINTS_NS : OVERDUE_NS));
}

static void finish(void *listing, struct reader *reader)
{
    list_graph_entry(listing);
    printer_set_rank(reader->printer, ((struct listing *)listing)->usual_rank);
}

static void free_listing(void *state)
{
    struct listing *listing = state;

    map_free(&listing->buffer_types, free);
    operator_call_free(&listing->operator_call);
    text_free(&listing->message);
    text_free(&listing->held_line.text);
    held_points_free(&listing->held);
    process_ranks_free(&listing->ranks);
    message_plans_free(&listing->plans);
    list_foreign_free(listing);
}

const struct analysis listing_analysis = {
    .state_size = sizeof(struct listing),
    .order_window = ORDER_WINDOW,
    .needs_ranges = true,
    .start = start,
    .operation = add_operation,
    .unselected = release_points,
    .standalone = add_standalone,
    .wants_at_once = goes_under_its_launch,
    .overdue = note_overdue,
    .finish = finish,
    .free = free_listing,
};
