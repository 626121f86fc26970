// SPDX-License-Identifier: MIT
#include "tool/run/live_view.h"

#include "shared/settings/job.h"
#include "tool/analysis/account/account.h"
#include "tool/analysis/check/misuse_warnings.h"
#include "tool/analysis/last_points/last_points.h"
#include "tool/analysis/leaks/leaks.h"
#include "tool/analysis/nan/nan_watch.h"
#include "tool/analysis/stat/stat.h"
#include "tool/recover/trace_file.h"
#include "tool/run/text_cap.h"
#include "util/io.h"

#include <errno.h>
#include <unistd.h>

static void cut(struct live_view *view)
{
    if (!view->printer.problem && !text_cap_cut(view->printer.fd, view->cap, view->evicts))
        view->printer.problem = errno;
}

/* Renames the draft over an older file only once there is an event to show. */
static void place_output(struct live_view *view)
{
    if (view->output && view->reader.catalog.events && !view->printer.problem &&
        !output_place(view->output))
        view->printer.problem = errno;
}

/* Applies the size cap after each write, since one launch may print any number of lines. */
static void after_write(void *context, uint64_t bytes)
{
    struct live_view *view = context;

    /* A slow pipe must not make the program's threads think that the collector has died. */
    arena_heartbeat(view->arena);
    place_output(view);
    view->written += bytes;
    if (!view->cap || view->written <= (view->evicts ? 2 : 1) * view->cap)
        return;
    cut(view);
    view->written = view->cap;
    view->is_full = view->printer.is_closed = !view->evicts;
}

void live_view_start(struct live_view *view, const struct run_options *options,
                     const struct formats *formats, bool is_log)
{
    const struct settings *settings = &options->invocation.settings;
    struct listing_options listing = options->live.listing;
    struct reader *reader = &view->reader;
    bool sums_up = options->live.summary && !is_log;
    struct job_place place = job_place_find(NULL);

    listing.brief = !is_log && !settings->text[SETTING_EVENTS] && !settings->critical_only;
    view->json = options->invocation.json;
    view->feed.merge.formats = formats;
    view->printer.on_write = after_write;
    view->printer.context = view;
    if (!is_log && !view->json && rank_has_others(place.rank, place.size))
        printer_set_rank(&view->printer, (int64_t)place.rank);
    reader_init(reader, NULL, settings);
    filter_select_messages(&reader->filter, options->live.messages);
    reader->decoder.stored = formats;
    reader->image = view->image;
    /* What a running program did before flyrec came would count as idle time. */
    if (sums_up && !options->invocation.operand_is_from_option)
        reader_add(reader, &printed_account_analysis);
    if (sums_up)
        reader_add(reader, &summary_analysis);
    else
        view->listing = report_add_analysis(reader, view->json, listing);
    if (!view->json) {
        reader_add(reader, &last_points_analysis);
        if (!is_log) {
            view->misuses = reader_add(reader, &misuse_warnings_analysis);
            view->leaks = reader_add(reader, &leaks_summary_analysis);
        }
        reader_add(reader, &nan_analysis);
    } else if (sums_up) {
        reader_add(reader, &nan_analysis);
        view->leaks = reader_add(reader, &leaks_summary_analysis);
    }
    reader_start(reader, &view->printer);
}

static void write_events(void *context)
{
    struct live_view *view = context;

    for (const struct event *event; (event = feed_next(&view->feed, view->until));)
        if (!view->printer.problem)
            reader_feed(&view->reader, event);
    if (view->until == UINT64_MAX)
        return;
    if (view->listing)
        listing_keep_up(view->listing, view->until);
    printer_flush(&view->printer);
}

void live_view_write(struct live_view *view, uint64_t until)
{
    view->until = until;
    worker_give(view->worker, write_events, view);
}

bool live_view_finish(struct live_view *view)
{
    if (view->leaks) {
        view->leaks->signal = view->signal;
        view->leaks->has_hung = view->has_hung;
    }
    if (view->misuses)
        view->misuses->was_killed = view->signal || view->has_hung;
    reader_finish(&view->reader);
    reader_print(&view->reader, view->json);
    place_output(view);
    if (view->output && view->output->draft && !view->printer.problem)
        say_output_left_out(view->output);
    if (view->cap)
        cut(view);
    if (!view->printer.problem || view->printer.problem == EPIPE)
        return true;
    say("cannot write %s: %s", view->output ? output_title(view->output->name) : "the trace",
        strerror(view->printer.problem));
    return false;
}

void live_view_free(struct live_view *view)
{
    feed_free(&view->feed);
    reader_free(&view->reader);
    text_free(&view->printer.text);
}
