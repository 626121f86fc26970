// SPDX-License-Identifier: MIT
#include "tool/analysis/view.h"

#include "tool/analysis/last_points/print.h"
#include "tool/analysis/leaks/print.h"
#include "tool/analysis/nan/nan_verdict.h"
#include "tool/analysis/report/listing_device.h"
#include "tool/analysis/report/listing_foreign.h"
#include "tool/analysis/stat/groups_summary.h"
#include "tool/analysis/stat/summary.h"

#define LISTING_WINDOW 16384
#define OVERDUE_NS (2 * NS_PER_SECOND)
#define OVERDUE_WITH_POINTS_NS (NS_PER_SECOND / 2)

static bool is_summary(const struct view *view)
{
    return view->kind == VIEW_SUMMARY || view->kind == VIEW_SUMMARY_JSON;
}

static bool shows_last_points(const struct view *view)
{
    return view->kind == VIEW_LISTING || view->kind == VIEW_SUMMARY ||
           view->kind == VIEW_LAST_POINTS;
}

static void list(struct view *view, const struct operation *operation, bool passes)
{
    bool has_points =
        operation->command && map_get(&view->listing.backlogs.by_command, operation->id);

    if (passes)
        listing_add(&view->listing, operation);
    if (has_points)
        backlogs_release(&view->listing.backlogs, operation->id, view->printer, true);
}

static void deliver(void *context, const struct operation *operation)
{
    struct view *view = context;

    view->listing.range = ranges_take_label(&view->ranges, operation);
    if (view->place &&
        !(operation->is_gap ? place_has_gap : place_has)(view->place, &operation->parts->event)) {
        if (view->kind == VIEW_LISTING)
            list(view, operation, false);
        return;
    }
    if (view->catalog.recorded.nan)
        nan_watch_add(&view->nan, &view->filter, operation);
    bool passes = filter_passes(&view->filter, operation);

    if (view->kind == VIEW_LISTING)
        list(view, operation, passes);
    else if (passes && view->kind == VIEW_LINES)
        lines_add_operation(&view->lines, operation);
    else if (passes && is_summary(view))
        statistics_add(&view->statistics, &view->filter, operation);
    if (passes && view->groups.by)
        groups_add(&view->groups, &view->filter, operation, view->listing.range);
    if (passes && view->commands)
        command_statistics_add_call(&view->statistics.commands, operation);
}

/* Of many launches that wait one behind the other, only the first is worth a line. */
static void note_overdue(void *context, const struct operation *operation)
{
    struct view *view = context;
    const struct event *command = operation->command;

    if (!command)
        return;
    if (event_is(command, &launch_schema) &&
        (command->time - view->last_note >= OVERDUE_NS ||
         map_get(&view->listing.backlogs.by_command, operation->id))) {
        view->last_note = command->time;
        listing_note_overdue(&view->listing, operation);
    }
    backlogs_release(&view->listing.backlogs, operation->id, view->printer, false);
}

void view_start(struct view *view, enum view_kind kind, struct printer *printer,
                const struct settings *settings, struct message_selection messages,
                struct listing_options options)
{
    struct display display = {settings, &view->catalog};

    *view = (struct view){
        .kind = kind,
        .printer = printer,
        .filter = {messages, settings, &view->catalog},
        .joiner = {.deliver = deliver, .overdue = note_overdue, .context = view},
        .listing = {printer, &view->filter, display, options},
        .lines = {printer, display},
    };
    view->joiner.window = kind == VIEW_LISTING ? LISTING_WINDOW
                          : kind == VIEW_LINES ? JOINER_KEEP_ORDER
                                               : 0;
    view->listing.sites = view->groups.sites = &view->sites;
    view->is_filtered = filter_is_active(&view->filter);
    catalog_init(&view->catalog);
}

static bool is_listed_later(struct view *view, const struct event *event)
{
    const struct operation *launch = map_get(&view->joiner.commands, event_origin(event).command);

    return launch && !event->lost && filter_lists_launches(&view->filter, launch);
}

/* There may be millions, so where it can be helped they do not go through the joiner. */
static bool take_device_point(struct view *view, const struct event *event)
{
    if (view->kind == VIEW_LINES || (view->kind == VIEW_LISTING && !is_listed_later(view, event)))
        return false;
    if ((view->kind != VIEW_LISTING && !is_summary(view)) ||
        !filter_passes_device_point(&view->filter, event))
        return true;
    if (view->kind == VIEW_LISTING)
        return listing_hold_device_point(&view->listing, event);
    device_statistics_add(&view->statistics.devices, &view->catalog, event);
    return true;
}

/* Likewise for an event that is an operation by itself, if none waits ahead of it. */
static bool take_lone(struct view *view, const struct event *event)
{
    bool is_foreign = event_is_foreign(event);

    if (event->lost || (!is_foreign && event->format->role != FORMAT_POINT))
        return false;
    if (is_foreign && !filter_passes_foreign(&view->filter, event->format))
        return true;
    if (is_foreign && is_summary(view))
        foreign_statistics_add(&view->statistics.foreign, event);
    else if (view->kind == VIEW_LISTING && !view->joiner.queue.first &&
             (is_foreign || (!view->is_filtered && !format_is_device_point(event->format))))
        listing_add_lone(&view->listing, event);
    else
        return false;
    view->filter.calls_passed += is_foreign;
    return true;
}

/* It may still be a definition, end an operation that is wanted, or follow a gap that is. */
static void take_outsider(struct view *view, const struct event *event)
{
    bool shows_gap = event->lost && place_has_gap(view->place, event);

    catalog_define(&view->catalog, event);
    view->catalog.lost += shows_gap ? event->lost : 0;
    if (view->kind == VIEW_LINES && !view->is_filtered) {
        if (shows_gap)
            lines_add_gap(&view->lines, event);
    } else if (event->lost || (event->format->role != FORMAT_POINT && !event_is_foreign(event))) {
        if (event_is_from_device(event) && !format_is_device_point(event->format))
            last_points_feed(&view->last_points, event);
        joiner_feed(&view->joiner, event);
    }
}

void view_feed(struct view *view, const struct event *event)
{
    event = device_decoder_resolve(&view->decoder, event);
    if (UNLIKELY(event_is(event, &site_schema)))
        sites_add(&view->sites, event);
    else if (view->kind == VIEW_LISTING || view->groups.by == BY_RANGE)
        ranges_feed(&view->ranges, event);
    if (view->place && !place_has(view->place, event)) {
        take_outsider(view, event);
        return;
    }
    catalog_feed(&view->catalog, event);
    if (view->tracker)
        tracker_feed(view->tracker, event);
    if (UNLIKELY(event_is_from_device(event))) {
        if (shows_last_points(view))
            last_points_feed(&view->last_points, event);
        if (format_is_device_point(event->format) && take_device_point(view, event))
            return;
    }
    if (view->kind == VIEW_LINES && !view->is_filtered) {
        if (event->lost)
            lines_add_gap(&view->lines, event);
        lines_add_event(&view->lines, event);
    } else if (view->kind != VIEW_NOTHING && view->kind != VIEW_LAST_POINTS &&
               !take_lone(view, event)) {
        joiner_feed(&view->joiner, event);
    }
}

void view_keep_up(struct view *view, uint64_t now)
{
    if (view->kind == VIEW_LISTING && now > OVERDUE_NS)
        joiner_hurry(&view->joiner,
                     now - (view->listing.backlogs.bytes ? OVERDUE_WITH_POINTS_NS : OVERDUE_NS));
    printer_flush(view->printer);
}

static void print_json_summary(struct view *view)
{
    struct text *out = &view->printer->text;

    text_add_char(out, '{');
    if (view->kind == VIEW_SUMMARY_JSON)
        summary_add_json(out, &view->statistics, &view->catalog, view->commands);
    if (view->groups.by)
        groups_add_json(out, &view->groups);
    if (view->catalog.recorded.nan)
        nan_verdict_add_json(out, &view->nan);
    if (view->tracker)
        leaks_add_json(out, view->tracker, &view->catalog);
    text_add(out, "}\n");
}

void view_finish(struct view *view)
{
    joiner_finish(&view->joiner);
    list_held_entry(&view->listing);
    lines_finish(&view->lines);
    if (view->kind == VIEW_SUMMARY && view->groups.by) {
        groups_print(view->printer, &view->groups);
        summary_print_totals(&view->printer->text, view->catalog.events, view->catalog.lost);
    } else if (view->kind == VIEW_SUMMARY && view->commands) {
        summary_print_commands(view->printer, &view->statistics, &view->catalog,
                               view->commands == COMMANDS_WITH_HISTOGRAMS);
    } else if (view->kind == VIEW_SUMMARY) {
        summary_print(view->printer, &view->statistics, &view->catalog);
    }
    last_points_print(view->printer, &view->last_points, &view->catalog);
    if (view->kind == VIEW_SUMMARY_JSON ||
        (view->kind == VIEW_NAN_JSON && view->catalog.recorded.nan)) {
        print_json_summary(view);
    } else if (view->kind != VIEW_LINES && view->kind != VIEW_NOTHING &&
               view->kind != VIEW_LAST_POINTS) {
        if (view->tracker)
            leaks_print_summary(view->printer, view->tracker, &view->catalog);
        if (view->catalog.recorded.nan)
            nan_verdict_print(view->printer, &view->nan, &view->catalog);
    }
    printer_flush(view->printer);
}

void view_free(struct view *view)
{
    nan_watch_free(&view->nan);
    ranges_free(&view->ranges);
    sites_free(&view->sites);
    groups_free(&view->groups);
    last_points_free(&view->last_points);
    device_decoder_free(&view->decoder);
    statistics_free(&view->statistics);
    listing_free(&view->listing);
    filter_free(&view->filter);
    catalog_free(&view->catalog);
}
