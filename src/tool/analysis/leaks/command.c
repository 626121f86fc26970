// SPDX-License-Identifier: MIT
#include "tool/analysis/leaks/print.h"

#include "tool/analysis/scope_options.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/format/retention.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

/* Returns whether the trace has the whole history. */
static bool say_what_lacks(const struct trace *trace, const struct catalog *catalog, bool at_end)
{
    struct text words = {0};
    bool whole = !trace->problem.message[0] && !catalog_lacks_history(catalog) &&
                 !metadata_has(&trace->metadata, META_STOPPED);

    diagnose_emptiness(catalog, "the recorded program");
    if (trace->problem.message[0])
        say("%s; an object may have been released in the part that is missing",
            trace->problem.message);
    else if (settings_have_window(&catalog->recorded) ||
             metadata_has(&trace->metadata, META_STOPPED))
        say("the trace has only a part of the run, so leaks may be missing or false");
    else if (catalog_lacks_history(catalog))
        say("%" PRIu64 " event%s lost or overwritten, so leaks may be missing or false; record "
            "with --on-full wait",
            catalog->lost, catalog->lost == 1 ? " was" : "s were");
    for (enum object_kind kind = KIND_CONTEXT; kind < KIND_COUNT; kind++)
        if (!tracker_follows(catalog, kind))
            text_printf(&words, "%s%s", words.length ? ", " : "",
                        tracker_kind_name(&(struct tracked_object){.kind = kind}));
    if (words.length && catalog->recorded.critical_only)
        say("--mode CRIT left out the calls that release these, so they were not checked: %s",
            text_string(&words));
    else if (words.length)
        say("-e '%s' left out the calls that release these, so they were not checked: %s",
            catalog->recorded.text[SETTING_EVENTS], text_string(&words));
    whole &= !words.length;
    words.length = 0;
    if (at_end && metadata_has(&trace->metadata, META_SIGNAL)) {
        render_program_end(&words, &trace->metadata);
        say("the program %s, so these are the objects that it held then", text_string(&words));
    }
    text_free(&words);
    return whole;
}

/* Where the reading stops. */
struct stop {
    struct live_moment moment;
    uint64_t objects; /* made by then */
};

/* It reads the whole trace, and rewinds it. */
static bool find_peak(struct trace *trace, struct stop *stop, struct error *error)
{
    struct tracker tracker = {0};

    for (const struct event *event; (event = trace_next(trace));) {
        uint64_t bytes = tracker.peak_bytes, order = tracker.peak_order;

        tracker_feed(&tracker, event);
        if (tracker.peak_bytes != bytes || (bytes && tracker.peak_order != order))
            *stop = (struct stop){{event->time, true}, tracker.peak_order + 1};
    }
    tracker_free(&tracker);
    trace_seek(trace, 0);
    return stop->moment.is_peak ||
           fail(error, "%s has no allocation of device memory, and so no peak", trace->path);
}

static bool find_stop(const char *at, struct trace *trace, struct stop *stop, struct error *error)
{
    *stop = (struct stop){{UINT64_MAX}, UINT64_MAX};
    if (!at || strcmp(at, "peak") == 0)
        return !at || find_peak(trace, stop, error);
    if (!parse_time_in_trace(at, trace, &stop->moment.time))
        return fail(error,
                    "--at: '%s' is neither peak nor a time like 12.5 or, from the first event, +2s",
                    at);

    uint64_t start = first_event_time(trace);
    struct text words = {0};

    trace_seek(trace, 0);
    if (stop->moment.time >= start)
        return true;
    text_add_exact_moment(&words, start);
    error_set(error, "--at %s is before the trace, which begins at %s; +%s counts from there", at,
              text_string(&words), at);
    text_free(&words);
    return false;
}

static void print(struct printer *printer, const struct request *request, struct tracker *tracker,
                  const struct catalog *catalog, struct live_moment moment)
{
    if (request->json) {
        text_add_char(&printer->text, '{');
        if (request->at)
            leaks_add_live_json(&printer->text, tracker, catalog, moment);
        else
            leaks_add_json(&printer->text, tracker, catalog);
        json_unsigned(&printer->text, "lost", catalog->lost);
        text_add(&printer->text, "}\n");
    } else if (request->at) {
        leaks_print_live(printer, tracker, catalog, moment);
    } else {
        leaks_print(printer, tracker, catalog);
    }
}

static int run(struct request *request)
{
    struct error error;
    struct trace *trace = trace_open(request_input(request), &error);
    struct tracker tracker = {0};
    struct catalog catalog;
    struct screen screen;
    struct stop stop;
    size_t count;

    if (!trace || !find_stop(request->at, trace, &stop, &error)) {
        say("%s", error.message);
        if (trace)
            trace_close(trace);
        return EXIT_BAD_INPUT;
    }
    catalog_init(&catalog);
    /* To the end all the same, since a loss is marked only where it ends. */
    for (const struct event *event; (event = trace_next(trace));) {
        catalog_feed(&catalog, event);
        if ((event->time <= stop.moment.time && tracker.created < stop.objects) ||
            event_is(event, &site_schema))
            tracker_feed(&tracker, event);
    }
    if (request->at && stop.moment.time > catalog.last_time) {
        say("--at %s is after the last event, so this is what was live at the end", request->at);
        stop.moment.time = catalog.last_time;
    }
    screen_open(&screen, request);
    print(&screen.printer, request, &tracker, &catalog, stop.moment);
    free(tracker_leaks(&tracker, &catalog, &count));

    bool shown = screen_close(&screen), whole = say_what_lacks(trace, &catalog, !request->at);
    int status = !shown                                            ? EXIT_BAD_INPUT
                 : !request->at && (count || tracker.misuse_count) ? EXIT_FINDING
                 : whole                                           ? 0
                                                                   : EXIT_BAD_INPUT;

    diagnose_sites(&tracker.sites);
    tracker_free(&tracker);
    catalog_free(&catalog);
    trace_close(trace);
    return status;
}

const struct command leaks_command = {
    .name = "leaks",
    .bit = FOR_LEAKS,
    .run = run,
    .operands = "[FILE]",
    .max_operands = 1,
    .purpose = "list the objects that a program never released",
    .details =
        "Gives each object of FILE (flyrec.dat) with the call and the line that made it; each\n"
        "use after a release; and the peak of device memory. Lines need the program's debug\n"
        "information (-g). Exits with 1 if it finds anything. With --at, it gives instead\n"
        "what was live at a moment, by call site.",
    .examples = "  flyrec record ./app && flyrec leaks\n"
                "  flyrec leaks --at peak\n"
                "  flyrec leaks --json | jq '.leaks[] | select(.kind == \"buffer\").site'\n",
};
