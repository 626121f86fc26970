// SPDX-License-Identifier: MIT
#include "cli/reading.h"

#include "cli/diagnosis.h"
#include "cli/terminal.h"
#include "render/retention.h"
#include "util/io.h"

#include <sys/stat.h>
#include <unistd.h>

static bool conclude(const struct trace *trace, const struct view *view,
                     const struct settings *settings)
{
    const struct catalog *catalog = &view->catalog;

    if (trace->problem.message[0]) {
        say("%s; %s", trace->problem.message,
            catalog->events ? "the events that are whole were read" : "no event in it is whole");
        return false;
    }
    if ((view->kind == VIEW_NAN || view->kind == VIEW_NAN_JSON) && !catalog->recorded.nan) {
        say("%s was recorded without --nan, so nothing was checked", trace->path);
        return false;
    }
    diagnose_emptiness(catalog, "the recorded program");
    if (!diagnose_selection(catalog, settings, view->filter.launches_passed))
        return false;
    diagnose_recording(catalog, settings, view->filter.calls_passed + view->filter.messages_passed);
    diagnose_silence(catalog, &trace->facts);
    diagnose_messages(&view->filter, &trace->facts);
    return true;
}

void say_nan_verdict(const struct request *request, const char *path)
{
    struct printer printer = {.fd = STDERR_FILENO,
                              .colour = terminal_wants_colour(request, STDERR_FILENO)};
    struct stat status;
    struct error error;
    struct trace *trace =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? trace_open(path, &error) : NULL;
    struct view view;

    if (!trace) {
        say("for what --nan has found, run flyrec report --nan on the trace");
        return;
    }
    view_start(&view, request->json ? VIEW_NAN_JSON : VIEW_NAN, &printer, &request->settings,
               request->messages, (struct listing_options){0});
    for (const struct event *event; (event = trace_next(trace));)
        view_feed(&view, event);
    view_finish(&view);
    view_free(&view);
    text_free(&printer.text);
    trace_close(trace);
}

int read_trace(const struct request *request, enum view_kind kind, reading_epilogue *epilogue)
{
    struct error error;
    struct trace *trace =
        trace_open(request->operand_count ? request->operands[0] : DEFAULT_TRACE, &error);
    struct screen screen;
    struct view view;

    if (!trace) {
        say("%s", error.message);
        return EXIT_BAD_INPUT;
    }
    screen_open(&screen, request);
    view_start(
        &view, kind, &screen.printer, &request->settings, request->messages,
        (struct listing_options){false, request->names_only, request->times, request->source});
    if (kind == VIEW_LISTING || kind == VIEW_SUMMARY)
        retention_print_heading(&screen.printer, &trace->facts);
    view.joiner.source_is_incomplete = trace->truncated;
    for (const struct event *event; !screen.printer.problem && (event = trace_next(trace));)
        view_feed(&view, event);
    view.joiner.source_is_incomplete |= trace->problem.message[0] != '\0';
    view_finish(&view);
    if (epilogue)
        epilogue(&screen.printer, trace, &view.catalog);

    bool sound = screen_close(&screen) &&
                 (screen.printer.problem || conclude(trace, &view, &request->settings));

    view_free(&view);
    trace_close(trace);
    return sound ? 0 : EXIT_BAD_INPUT;
}
