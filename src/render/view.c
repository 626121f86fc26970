// SPDX-License-Identifier: MIT
#include "render/view.h"

#include "render/leaks.h"
#include "render/nan_verdict.h"
#include "render/summary.h"

#define LISTING_WINDOW 16384
#define OVERDUE_NS (2 * NS_PER_SECOND)

static void deliver(void *context, const struct operation *operation)
{
    struct view *view = context;

    if (view->catalog.recorded.nan)
        nan_watch_add(&view->nan, &view->filter, operation);
    if (!filter_passes(&view->filter, operation))
        return;
    if (view->kind == VIEW_LISTING)
        listing_add(&view->listing, operation);
    else if (view->kind == VIEW_LINES)
        lines_add_operation(&view->lines, operation);
    else if (view->kind == VIEW_SUMMARY || view->kind == VIEW_SUMMARY_JSON)
        statistics_add(&view->statistics, &view->filter, operation);
}

/* Of many launches that wait one behind the other, only the first is worth a line. */
static void note_overdue(void *context, const struct operation *operation)
{
    struct view *view = context;
    const struct event *command = operation->command;

    if (!command || !event_is(command, &launch_schema) ||
        command->time - view->last_note < OVERDUE_NS)
        return;
    view->last_note = command->time;
    listing_note_overdue(&view->listing, operation);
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
    catalog_init(&view->catalog);
}

void view_feed(struct view *view, const struct event *event)
{
    catalog_feed(&view->catalog, event);
    if (view->ledger)
        ledger_feed(view->ledger, event);
    if (view->kind == VIEW_LINES && !filter_is_active(&view->filter))
        lines_add_event(&view->lines, event);
    else if (view->kind != VIEW_NOTHING)
        joiner_feed(&view->joiner, event);
}

void view_keep_up(struct view *view, uint64_t now)
{
    if (view->kind == VIEW_LISTING && now > OVERDUE_NS)
        joiner_hurry(&view->joiner, now - OVERDUE_NS);
    printer_flush(view->printer);
}

static void print_json_summary(struct view *view)
{
    struct text *out = &view->printer->text;

    text_add_char(out, '{');
    if (view->kind == VIEW_SUMMARY_JSON)
        summary_add_json(out, &view->statistics, &view->catalog);
    if (view->catalog.recorded.nan)
        nan_verdict_add_json(out, &view->nan);
    if (view->ledger)
        leaks_add_json(out, view->ledger, &view->catalog);
    text_add(out, "}\n");
}

void view_finish(struct view *view)
{
    joiner_finish(&view->joiner);
    lines_finish(&view->lines);
    if (view->kind == VIEW_SUMMARY)
        summary_print(view->printer, &view->statistics, &view->catalog);
    if (view->kind == VIEW_SUMMARY_JSON ||
        (view->kind == VIEW_NAN_JSON && view->catalog.recorded.nan)) {
        print_json_summary(view);
    } else if (view->kind != VIEW_LINES && view->kind != VIEW_NOTHING) {
        if (view->ledger)
            leaks_print_summary(view->printer, view->ledger, &view->catalog);
        if (view->catalog.recorded.nan)
            nan_verdict_print(view->printer, &view->nan, &view->catalog);
    }
    printer_flush(view->printer);
}

void view_free(struct view *view)
{
    nan_watch_free(&view->nan);
    statistics_free(&view->statistics);
    listing_free(&view->listing);
    filter_free(&view->filter);
    catalog_free(&view->catalog);
}
