// SPDX-License-Identifier: MIT
#include "tool/analysis/reading.h"

#include "shared/settings/ranks.h"
#include "tool/analysis/scope_options.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/diagnose/of_trace.h"
#include "tool/format/retention.h"
#include "tool/output/terminal.h"
#include "tool/recover/kernel_recovery.h"
#include "tracedat/advice.h"
#include "util/io.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool conclude(struct trace *trace, const struct view *view, const struct request *request)
{
    const struct settings *settings = &request->settings;
    const struct catalog *catalog = &view->catalog;

    if (trace->problem.message[0]) {
        say("%s; %s", trace->problem.message,
            catalog->events ? "the events that are whole were read" : "no event in it is whole");
        return false;
    }
    if (view->place)
        diagnose_place(view->place, request, trace, catalog->events);
    if (view->place && !catalog->events)
        return true;
    if ((view->kind == VIEW_NAN || view->kind == VIEW_NAN_JSON) && !catalog->recorded.nan) {
        say("%s was recorded without --nan, so nothing was checked", trace->path);
        return false;
    }
    if (!trace_is_recording(trace))
        return diagnose_mixture(trace->path, &view->filter);
    if (catalog->events || !(metadata_has(&trace->metadata, META_STOPPED) ||
                             metadata_has(&trace->metadata, META_KERNEL_TRACE)))
        diagnose_emptiness(catalog, "the recorded program");
    if (catalog_is_empty(catalog) && !view->place)
        diagnose_capture(catalog, &trace->metadata);
    if (view->decoder.unknown && view->kind != VIEW_NOTHING)
        say("the formats of %" PRIu64 " trace point%s are not in the trace; %s",
            view->decoder.unknown, plural(view->decoder.unknown),
            catalog->has_image ? "give --elf-file the image that flyrec info names"
                               : "flyrec doctor says more");
    if (!diagnose_selection(catalog, settings, view->filter.launches_passed))
        return false;
    diagnose_recording(catalog, settings, view->filter.calls_passed + view->filter.messages_passed);
    if (!view->place)
        diagnose_silence(catalog, &trace->metadata);
    diagnose_messages(&view->filter, &trace->metadata);
    return true;
}

static void start_view(struct view *view, enum view_kind kind, struct printer *printer,
                       const struct request *request, const struct trace *trace)
{
    /* Beside foreign events, which always have their times, flyrec's own need theirs. */
    bool times = request->times || !trace_is_recording(trace);

    view_start(view, kind, printer, &request->settings, request->messages,
               (struct listing_options){false, request->names_only, times, request->source});

    view->commands = request->histogram  ? COMMANDS_WITH_HISTOGRAMS
                     : request->commands ? COMMANDS_ALL
                                         : COMMANDS_OF_LIBRARIES;
    view->groups.by = !request->by                       ? BY_NOTHING
                      : strcmp(request->by, "site") == 0 ? BY_SITE
                                                         : BY_RANGE;
    view->last_points.lacks_ends = metadata_has(&trace->metadata, META_PAST_CAP);
    view->decoder.stored = &trace->formats;
    device_decoder_add_metadata(&view->decoder, &trace->metadata);
    view->joiner.source_is_incomplete =
        trace->truncated || metadata_has(&trace->metadata, META_STOPPED);
}

/* False if the trace cannot be read again, as a pipe cannot. */
static bool say_view(const struct request *request, const char *path, enum view_kind kind)
{
    struct printer printer = {.fd = STDERR_FILENO,
                              .colour = terminal_wants_colour(request, STDERR_FILENO)};
    struct stat status;
    struct error error;
    struct trace *trace =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? trace_open(path, &error) : NULL;
    struct view view;

    if (!trace)
        return false;
    start_view(&view, kind, &printer, request, trace);
    for (const struct event *event; (event = trace_next(trace));)
        view_feed(&view, event);
    view_finish(&view);
    view_free(&view);
    text_free(&printer.text);
    trace_close(trace);
    return true;
}

void say_nan_verdict(const struct request *request, const char *path)
{
    if (!say_view(request, path, request->json ? VIEW_NAN_JSON : VIEW_NAN))
        say("for what --nan has found, run flyrec report --nan on the trace");
}

void say_last_points(const struct request *request, const char *path)
{
    if (!request->json && !say_view(request, path, VIEW_LAST_POINTS))
        say("for the last trace point of each work-item, run flyrec report on the trace");
}

bool gather_statistics(const struct request *request, const char *path, statistics_visitor *visit,
                       void *context)
{
    struct error error;
    struct trace *trace = trace_open(path, &error);
    struct place place;
    struct view view;
    bool sound = trace && check_events_against(&request->settings, trace, &error) &&
                 place_from_request(&place, request, trace, &error);

    if (!sound) {
        say("%s", error.message);
    } else if (ranks_have(request->ranks, metadata_next(&trace->metadata, META_RANK, NULL))) {
        start_view(&view, VIEW_SUMMARY, NULL, request, trace);
        view.place = request_has_place(request) ? &place : NULL;
        for (const struct event *event; (event = trace_next(trace));)
            view_feed(&view, event);
        joiner_finish(&view.joiner);
        visit(context, trace, &view);
        sound = !trace->problem.message[0] || conclude(trace, &view, request);
        view_free(&view);
    }
    if (trace)
        trace_close(trace);
    return sound;
}

/* Nothing may be printed until the image is known to match, so this reads the trace apart. */
static bool check_image(const struct elf_formats *image, const char *path, struct error *error)
{
    struct trace *trace = trace_open(path, error);
    struct catalog catalog;
    bool found = false;

    if (!trace)
        return false;
    catalog_init(&catalog);
    for (const struct event *event; !found && (event = trace_next(trace));) {
        catalog_feed(&catalog, event);
        found = elf_formats_match(image, event);
    }
    found = found || elf_formats_check(image, &catalog, error);
    catalog_free(&catalog);
    trace_close(trace);
    return found;
}

/* `text` is the output to print to, or NULL. */
static bool open_screen(struct screen *screen, const struct request *request, struct output *text,
                        struct error *error)
{
    if (!text) {
        screen_open(screen, request);
        return true;
    }
    *screen = (struct screen){{output_begin_text(text)}};
    return (screen->printer.fd >= 0 && output_place(text)) || output_fail(text, error);
}

static void mention_newer_spool(const char *path)
{
    char *spool = spool_newer_than(path);

    if (spool)
        say("a later recording to %s is still running, or was cut off; "
            "flyrec recover %s -o FILE saves what it has",
            path, spool);
    free(spool);
}

static int read_to(struct output *text, const struct request *request, enum view_kind kind,
                   reading_epilogue *epilogue)
{
    const char *path = request_input(request);
    struct elf_formats image = {0};
    struct error error;
    struct trace *trace =
        !request->elf_file || (elf_formats_load(&image, request->elf_file, &error) &&
                               check_image(&image, path, &error))
            ? open_trace_or_folder(path, &error)
            : NULL;
    struct screen screen;
    struct place place;
    struct view view;

    if (!trace || !check_events_against(&request->settings, trace, &error) ||
        !place_from_request(&place, request, trace, &error) ||
        !open_screen(&screen, request, text, &error)) {
        say("%s", error.message);
        if (trace)
            trace_close(trace);
        metadata_free(&image.metadata);
        return EXIT_BAD_INPUT;
    }
    start_view(&view, kind, &screen.printer, request, trace);
    view.place = request_has_place(request) ? &place : NULL;
    device_decoder_add_metadata(&view.decoder, &image.metadata);
    metadata_free(&image.metadata);
    if (kind == VIEW_LISTING || kind == VIEW_SUMMARY)
        retention_print_heading(&screen.printer, &trace->metadata);
    for (const struct event *event; !screen.printer.problem && (event = trace_next(trace)) &&
                                    !view_is_past(&view, event->time);)
        view_feed(&view, event);
    trace_settle(trace);
    view.joiner.source_is_incomplete |= trace->problem.message[0] != '\0';
    view_finish(&view);
    if (epilogue)
        epilogue(&screen.printer, trace, &view.catalog);

    bool sound =
        screen_close(&screen) && (screen.printer.problem || conclude(trace, &view, request));

    mention_newer_spool(path);
    view_free(&view);
    trace_close(trace);
    return sound ? 0 : EXIT_BAD_INPUT;
}

int read_trace(const struct request *request, enum view_kind kind, reading_epilogue *epilogue)
{
    struct output text;
    struct error error;

    if (!request->parse_file)
        return read_to(NULL, request, kind, epilogue);
    file_uses_read(request->files, request_input(request), "an input");
    if (!output_prepare(&text, request->parse_file, request->files, OUTPUT_TEXT, &error)) {
        say("%s", error.message);
        return EXIT_BAD_INPUT;
    }

    int status = read_to(&text, request, kind, epilogue);

    output_free(&text);
    return status;
}

bool write_listing(const char *path, struct output *text)
{
    struct request request = {.operands = (char *[]){(char *)path, NULL}, .operand_count = 1};

    settings_init(&request.settings);
    return read_to(text, &request, VIEW_LISTING, NULL) == 0;
}
