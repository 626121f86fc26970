// SPDX-License-Identifier: MIT
#include "tool/cases/capture/capture.h"

#include "tool/analysis/view.h"
#include "tool/collect/live.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/host/launcher.h"
#include "tool/options/numbers.h"
#include "tool/output/file_names.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "tool/run/hangs.h"
#include "tool/run/incidents.h"
#include "tool/run/launch.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/output_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define POLL_NS (50 * NS_PER_MS)
/* A quicker launch is written once, with its results. */
#define SAVE_OPEN_AFTER_NS (50 * NS_PER_MS)

/* Under a trigger, unless --last says: the next launches may have begun when it fires. */
#define CASES_AROUND_A_TRIGGER 4

/* What a trigger needs. */
struct watch {
    struct triggers triggers;
    struct incidents incidents;
    struct launch *launch;
    struct capture *capture;
};

static bool check(struct request *request, struct capture *capture, struct error *error)
{
    struct settings *settings = &request->settings;
    struct error cause;

    if (!request->output)
        return fail(error, "-o is missing; usage: flyrec capture -o DIR [OPTIONS] [--] PROGRAM...");
    if (!output_check_folder(request->output, error))
        return false;
    if (request->dataset && !*request->dataset)
        return fail(error, "--dataset: the name is empty");
    if (request->max_size && !parse_size(request->max_size, &capture->shelf.store.budget, &cause))
        return fail(error, "--max-size: %.900s", cause.message);
    capture->shelf.last = settings->triggers ? CASES_AROUND_A_TRIGGER : 0;
    /* Whatever the environment says, a case needs these events, and all of them. */
    return parse_count("--last", request->last, 1, &capture->shelf.last, error) &&
           settings_set(settings, SETTING_EVENTS, "kernel,allocation", error) &&
           settings_set(settings, SETTING_ON_FULL, "wait", error) &&
           settings_set(settings, SETTING_VALUES, "0", error) &&
           settings_set(settings, SETTING_CLOCK, "ordered", error);
}

static bool open_folder(const struct request *request, pid_t pid, struct capture *capture,
                        struct error *error)
{
    const char *prefix = getenv("LD_KERNEL_SUBDIR_PREFIX");
    const char *pattern = request->dataset  ? request->dataset
                          : launcher_rank() ? "rank%r"
                                            : DEFAULT_DATASET;
    char *root = output_expand(request->output, pid, error);
    char *dataset = !request->dataset && prefix && *prefix ? xstrdup(prefix)
                                                           : output_expand(pattern, pid, error);
    bool opened = root && dataset && shelf_open(&capture->shelf, root, dataset, error);

    free(root);
    free(dataset);
    return opened;
}

static void say_stopped(const struct capture *capture)
{
    struct text budget = {0};

    text_add_size(&budget, capture->shelf.store.budget);
    if (capture->shelf.store.problem)
        say("cannot write %s: %s; the cases so far are whole, and no more are captured",
            capture->shelf.store.root, strerror(capture->shelf.store.problem));
    else
        say("the size budget of %s is reached, and no more launches are captured; raise "
            "--max-size, or select with --kernel, --launch or --last",
            text_string(&budget));
    text_free(&budget);
}

/* Returns whether it was still capturing. Relaxed, here and below, as in recorder_capture_flags().
 */
static bool tell_to_stop(struct launch *launch)
{
    return __atomic_fetch_and(&launch->arena.header->flags,
                              ~(uint32_t)(ARENA_CAPTURES | ARENA_HOLDS_LAUNCHES),
                              __ATOMIC_RELAXED) &
           ARENA_CAPTURES;
}

static void heed_stop(struct launch *launch, const struct capture *capture)
{
    if (capture->stopped && tell_to_stop(launch))
        say_stopped(capture);
}

/* The cases that are there stay, and no more are added. */
static void on_firing(void *context, const struct firing *firing)
{
    struct watch *watch = context;

    tell_to_stop(watch->launch);
    watch->capture->stopped = true;
    watch->capture->shelf.last = UINT64_MAX;
    capture_save_open(watch->capture, UINT64_MAX);
    incidents_save(&watch->incidents, &watch->triggers, firing);
}

static bool is_bulk(const struct event *event)
{
    return event_is(event, &contents_schema) || event_is(event, &code_schema) ||
           event_is(event, &fragment_schema);
}

static void follow(struct live *live, struct launch *launch, struct capture *capture,
                   struct view *view)
{
    const struct settings *settings = view->filter.settings;
    const char *root = capture->shelf.store.root;
    struct watch watch = {.incidents = {launch, live->drain, NULL, root}, launch, capture};

    watch.triggers = (struct triggers){.settings = settings,
                                       .evidence = hangs_evidence(launch, live->drain),
                                       .fire = on_firing,
                                       .context = &watch};
    triggers_start(&watch.triggers);
    live->tail = settings->triggers ? &watch.incidents.tail : NULL;
    for (bool running = true; running;) {
        running = launch_wait(launch, POLL_NS);
        live_poll(live, !running);
        for (const struct event *event; (event = live_next(live));) {
            bool is_viewed = !is_bulk(event) || event->lost;

            if (is_viewed)
                view_feed(view, event);
            capture_feed(capture, event);
            if (is_viewed && settings->triggers)
                triggers_feed(&watch.triggers, event);
        }
        capture_save_open(capture, live->until - SAVE_OPEN_AFTER_NS);
        if (running && settings->triggers)
            triggers_keep_up(&watch.triggers, live->until);
        heed_stop(launch, capture);
    }
    if (settings->triggers) {
        triggers_finish(&watch.triggers, launch_has_failed(launch));
        incidents_conclude(&watch.incidents, &watch.triggers);
    }
    triggers_free(&watch.triggers);
    incidents_free(&watch.incidents);
    live->tail = NULL;
    capture_finish(capture);
    heed_stop(launch, capture);
    view_finish(view);
}

static void report_as_json(const struct capture *capture)
{
    struct text out = {0};

    json_open(&out, NULL, '{');
    json_string(&out, "folder", capture->shelf.store.root);
    json_string(&out, "dataset", strrchr(capture->shelf.store.dataset, '/') + 1);
    json_unsigned(&out, "cases", capture->shelf.cases);
    json_unsigned(&out, "unfinished", capture->shelf.unfinished);
    json_unsigned(&out, "unsupported", capture->shelf.unsupported);
    json_unsigned(&out, "incomplete", capture->incomplete);
    json_unsigned(&out, "bytes", capture->shelf.store.bytes);
    json_string(&out, "untraced", capture->catalog->untraced);
    json_bool(&out, "budget_reached", capture->too_large);
    text_add(&out, "}\n");
    write_all(STDERR_FILENO, out.data, out.length);
    text_free(&out);
}

static void report(const struct request *request, const struct capture *capture)
{
    struct text out = {0};

    if (capture->shelf.store.replaced)
        say("the earlier cases are now in %s" OLD_SUFFIX "; --dataset keeps sets side by side",
            capture->shelf.store.dataset);
    if (capture->shelf.last && capture->too_large)
        say("the size budget was reached: %" PRIu64
            " launch%s did not fit it whole; raise --max-size",
            capture->too_large, capture->too_large == 1 ? "" : "es");
    if (capture->incomplete)
        say("%" PRIu64 " queued launch%s left out: the program ended before the inputs were read%s",
            capture->incomplete, capture->incomplete == 1 ? " is" : "es are",
            capture->shelf.last
                ? "; a launch in a command buffer or behind a user event cannot be held"
                : "; --last N holds each launch until they are");
    text_add_size(&out, capture->shelf.store.bytes);
    if (capture->shelf.unfinished)
        text_printf(&out, "; %" PRIu64 " did not finish, and %s no results",
                    capture->shelf.unfinished, capture->shelf.unfinished == 1 ? "has" : "have");
    if (capture->shelf.unsupported)
        text_printf(&out, "; %" PRIu64 " cannot be replayed, and flyrec replay says why",
                    capture->shelf.unsupported);
    if (request->json)
        report_as_json(capture);
    else if (!request->quiet)
        say("wrote %" PRIu64 " case%s to %s: %s", capture->shelf.cases,
            plural(capture->shelf.cases), capture->shelf.store.root, text_string(&out));
    text_free(&out);
}

static int run(struct request *request)
{
    struct settings *settings = &request->settings;
    struct capture capture = {.shelf.store.budget = CAPTURE_DEFAULT_BUDGET};
    struct printer printer = {.fd = STDERR_FILENO,
                              .colour = terminal_wants_colour(request, STDERR_FILENO)};
    struct launch launch;
    struct error error;
    struct view view;
    struct live live;

    if (!check(request, &capture, &error)) {
        say("%s", error.message);
        return EXIT_BAD_INPUT;
    }

    int status = launch_prepare(&launch, request->operands, settings, ON_FULL_WAIT);

    if (status)
        return status;
    if (!open_folder(request, launch.pid, &capture, &error)) {
        say("%s", error.message);
        launch_cancel(&launch);
        return EXIT_FLYREC_FAILED;
    }
    __atomic_fetch_or(&launch.arena.header->flags,
                      ARENA_CAPTURES | (capture.shelf.last ? ARENA_HOLDS_LAUNCHES : 0),
                      __ATOMIC_RELAXED);
    if ((status = launch_go(&launch))) {
        shelf_close(&capture.shelf);
        launch_cancel(&launch);
        return status;
    }
    view_start(&view,
               !settings->nan  ? VIEW_NOTHING
               : request->json ? VIEW_NAN_JSON
                               : VIEW_NAN,
               &printer, settings, request->messages, (struct listing_options){0});
    capture.catalog = &view.catalog;
    live_start(&live, &launch.arena);
    follow(&live, &launch, &capture, &view);
    if (!launch.obstacle)
        diagnose_emptiness(&view.catalog, launch.argv[0]);
    diagnose_selection(&view.catalog, settings, view.catalog.launches);
    diagnose_fault(&view.catalog);
    diagnose_untraced(&view.catalog, "the program",
                      "launches may be missing, and the cases from then on are doubtful");
    diagnose_loss(&view.catalog, NULL);
    drain_say_damage(live.drain);
    report(request, &capture);

    bool has_failed = capture.shelf.store.problem;

    shelf_close(&capture.shelf);
    view_free(&view);
    live_close(&live);
    text_free(&printer.text);
    launch_close(&launch, false);
    return has_failed ? EXIT_FLYREC_FAILED : launch_pass_on_status(&launch);
}

const struct command capture_command = {
    .name = "capture",
    .bit = FOR_CAPTURE,
    .run = run,
    .operands = "-o DIR [--] PROGRAM...",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .purpose = "run a program, and save its launches as test cases",
    .details =
        "Each case has its program, its geometry, its arguments, and its buffers whole, from\n"
        "before and after. flyrec replay runs them again. An earlier set of the same name becomes\n"
        "NAME.old.",
    .examples = "  flyrec capture -o cases --launch 1 ./app    the first launch of each kernel\n"
                "  flyrec capture -o cases --last 1 ./app      the one that crashes or hangs it\n"
                "  flyrec capture -o cases --dataset large --kernel 'gemm*' ./app large.in\n",
};
