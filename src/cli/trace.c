// SPDX-License-Identifier: MIT
#include "cli/diagnosis.h"
#include "cli/terminal.h"
#include "collect/histories.h"
#include "collect/launch.h"
#include "collect/live.h"
#include "collect/output.h"
#include "render/view.h"
#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define POLL_NS (50 * NS_PER_MS)

/* Returns -1, having said why. */
static int open_output(const char *pattern, pid_t pid)
{
    struct error error;
    char *path = output_expand(pattern, pid, &error);
    int fd = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : -1;

    if (!path)
        say("%s", error.message);
    else if (fd < 0)
        say("cannot write %s: %s", path, strerror(errno));
    free(path);
    return fd;
}

static void follow(struct launch *launch, struct view *view, struct text *facts)
{
    struct live live;
    bool running = true;

    live_start(&live, &launch->arena);
    while (running) {
        running = launch_wait(launch, POLL_NS);
        live_poll(&live, !running);
        for (const struct event *event; (event = live_next(&live));)
            if (!view->printer->problem)
                view_feed(view, event);
        if (running)
            view_keep_up(view, live.until);
    }
    histories_store(facts, live.drain);
    view_finish(view);
    live_close(&live);
}

static void conclude(const struct launch *launch, const struct view *view,
                     const struct settings *settings, const struct text *facts)
{
    if (!launch->obstructed)
        diagnose_emptiness(&view->catalog, launch->argv[0]);
    diagnose_selection(&view->catalog, settings, view->catalog.launches);
    diagnose_silence(&view->catalog, facts);
    if (view->kind != VIEW_LISTING)
        diagnose_fault(&view->catalog);
    diagnose_loss(&view->catalog);
}

static int run(struct request *request)
{
    struct settings *settings = &request->settings;
    struct listing_options options = {!settings->text[SETTING_EVENTS], request->names_only,
                                      request->times, request->source};
    struct printer printer = {.fd = STDERR_FILENO};
    struct text facts = {0};
    struct ledger ledger = {0};
    struct launch launch;
    struct error error;
    struct view view;

    if (!settings->text[SETTING_VALUES] && !request->summary && !request->names_only)
        settings_set(settings, SETTING_VALUES, "8", &error);

    int status = launch_prepare(&launch, request->operands, settings, settings->on_full);

    if (status)
        return status;
    if (request->output)
        printer.fd = open_output(request->output, launch.pid);
    status = printer.fd < 0 ? EXIT_FLYREC_FAILED : launch_go(&launch);
    if (status) {
        launch_cancel(&launch);
        return status;
    }
    printer.colour = terminal_wants_colour(request, printer.fd);
    view_start(&view,
               request->summary ? (request->json ? VIEW_SUMMARY_JSON : VIEW_SUMMARY)
                                : (request->json ? VIEW_LINES : VIEW_LISTING),
               &printer, settings, request->messages, options);
    view.ledger = view.kind == VIEW_LINES ? NULL : &ledger;
    follow(&launch, &view, &facts);

    bool unwritten = printer.problem && printer.problem != EPIPE;

    if (unwritten)
        say("cannot write %s: %s", request->output ? request->output : "the trace",
            strerror(printer.problem));
    else if (!printer.problem)
        conclude(&launch, &view, settings, &facts);
    text_free(&facts);
    ledger_free(&ledger);
    view_free(&view);
    text_free(&printer.text);
    launch_close(&launch, false);
    return unwritten ? EXIT_FLYREC_FAILED : launch_pass_on_status(&launch);
}

const struct command trace_command = {
    .name = "trace",
    .bit = FOR_TRACE,
    .run = run,
    .operands = "[--] PROGRAM...",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .purpose = "run a program, and print what it asks of the device",
    .details =
        "Prints to standard error. Without -e it shows launches with their values, transfers,\n"
        "the creation and release of buffers, every call that fails, and the events of channels.",
    .examples =
        "  flyrec ./app                               launches, with values before and after\n"
        "  flyrec -e all ./app                        every call too\n"
        "  flyrec --kernel 'gemm*' --launch 3 ./app   the third launch of each such kernel\n"
        "  flyrec -c python3 train.py                 where the time went\n",
};
