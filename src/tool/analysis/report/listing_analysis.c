// SPDX-License-Identifier: MIT
/* Decides when each record of a listing is printed. */
#include "tool/analysis/report/listing_device.h"
#include "tool/analysis/report/listing_foreign.h"
#include "tool/analysis/report/listing_message.h"
#include "tool/analysis/report/listing_record.h"
#include "tool/format/retention.h"

#include <stdlib.h>

#define ORDER_WINDOW 16384
#define OVERDUE_NS (2 * NS_PER_SECOND)
#define OVERDUE_WITH_POINTS_NS (NS_PER_SECOND / 2)

static void start(void *state, struct reader *reader)
{
    struct listing *listing = state;

    listing->reader = reader;
    listing->printer = reader->printer;
    listing->display =
        (struct display){.asked = reader->filter.settings, .catalog = &reader->catalog};
    if (!reader->trace)
        return;
    /* Beside foreign events, which always have their times, flyrec's own need theirs. */
    listing->options.times |= !trace_is_recording(reader->trace);
    retention_print_heading(reader->printer, &reader->trace->metadata);
}

/* Prints the lines of the trace points that have waited for this launch. */
static void release_points(void *state, struct reader *reader, const struct operation *operation)
{
    struct listing *listing = state;

    if (operation->command && map_get(&listing->backlogs.by_command, operation->id))
        backlogs_release(&listing->backlogs, operation->id, reader->printer, true);
}

static void add_operation(void *listing, struct reader *reader, const struct operation *operation)
{
    list_operation(listing, operation);
    release_points(listing, reader, operation);
}

static bool goes_under_its_launch(void *state, struct reader *reader, const struct event *point)
{
    uint64_t command = event_origin(point).command;
    const struct operation *launch = map_get(&reader->joiner.commands, command);

    return launch && !point->lost && filter_lists_launches(&reader->filter, launch) &&
           backlogs_can_hold(&((struct listing *)state)->backlogs, command);
}

static void add_standalone(void *listing, struct reader *reader, const struct event *event)
{
    bool is_from_device = format_is_device_point(event->format);

    if (is_from_device && goes_under_its_launch(listing, reader, event)) {
        listing_hold_device_point(listing, event);
        return;
    }
    if (event_is_foreign(event)) {
        list_foreign(listing, event);
    } else {
        list_held_entry(listing);
        (is_from_device ? list_device_point : list_message)(listing, event);
    }
    printer_pause(reader->printer);
}

/* Of many launches that wait one behind the other, only the first is worth a line. */
static void note_overdue(void *state, struct reader *reader, const struct operation *operation)
{
    struct listing *listing = state;
    const struct event *command = operation->command;
    struct launch_event launch;

    if (!command)
        return;
    if (event_is(command, &launch_schema) &&
        (command->time - listing->last_note >= OVERDUE_NS ||
         map_get(&listing->backlogs.by_command, operation->id))) {
        listing->last_note = command->time;
        event_decode(command, &launch);
        printer_colour(reader->printer, COLOUR_QUIET);
        text_add(out_of(listing), "... waiting for ");
        render_launch_name(out_of(listing), &launch);
        printer_colour(reader->printer, COLOUR_NONE);
        end_record(listing, command);
    }
    backlogs_release(&listing->backlogs, operation->id, reader->printer, false);
}

void listing_keep_up(struct listing *listing, uint64_t now)
{
    if (now > OVERDUE_NS)
        joiner_hurry(&listing->reader->joiner,
                     now - (listing->backlogs.bytes ? OVERDUE_WITH_POINTS_NS : OVERDUE_NS));
}

static void finish(void *listing, struct reader *reader)
{
    (void)reader;
    list_held_entry(listing);
}

static void free_listing(void *state)
{
    struct listing *listing = state;

    map_free(&listing->buffer_types, free);
    text_free(&listing->message);
    text_free(&listing->held_line.text);
    backlogs_free(&listing->backlogs);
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
