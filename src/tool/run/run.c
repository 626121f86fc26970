// SPDX-License-Identifier: MIT
#include "tool/run/run.h"

#include "tool/analysis/last_points/last_points.h"
#include "tool/analysis/nan/nan_watch.h"
#include "tool/collect/histories.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/output/file_names.h"
#include "tool/output/terminal.h"
#include "tool/recover/kernel_recovery.h"
#include "tool/recover/kernel_tap.h"
#include "tool/run/run_metadata.h"
#include "tool/run/session.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/paths.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct run {
    const struct run_options *options;
    struct config config;
    struct elf_formats image;
    struct launch launch;
    struct writing writing;
    struct kernel_tap tap;
    struct live_view screen, log;
    struct output texts[2]; /* of those two, as far as they have names */
    size_t text_count;
    struct worker *workers[THREAD_ROLES];
    struct session session;
    bool keeps_arena;
};

/* This and the next return 0; or say why not, and return the status to exit with. */
static int prepare_text(struct run *run, struct live_view *view, const char *pattern)
{
    struct output *output = &run->texts[run->text_count];
    struct error error;
    char *name = output_expand(pattern, run->launch.pid, &error);
    bool is_ready =
        name && output_prepare(output, name, run->options->invocation.files, OUTPUT_TEXT, &error);

    free(name);
    if (!is_ready) {
        say("%s", error.message);
        return writing_failure(output);
    }
    view->output = output;
    run->text_count++;
    return 0;
}

static int start_trace(struct run *run, const char *name)
{
    struct recording *recording = &run->writing.recording;
    struct invocation for_trace = run->options->invocation;

    for_trace.output = name;
    if (!writing_start(&run->writing, &for_trace, &run->launch.arena, run->launch.pid))
        return writing_failure(&recording->output);
    run->session.writing = &run->writing;
    recording->cap = (struct cap){run->config.trace_cap, run->config.policy == POLICY_EVICT};
    snprintf(run->launch.arena.header->spool, sizeof run->launch.arena.header->spool, "%s",
             recording->spool.path);
    kernel_tap_join(&run->tap, &run->writing, true);
    return 0;
}

/* Returns false, having said why. */
static bool open_text(struct live_view *view)
{
    struct error error;

    if (!view->output || (view->printer.fd = output_begin_text(view->output)) >= 0)
        return true;
    output_fail(view->output, &error);
    say("%s", error.message);
    return false;
}

/* Returns like prepare_text(). No file appears until every name has been accepted. */
static int open_outputs(struct run *run, bool screen, const char *trace_name)
{
    const struct run_options *options = run->options;
    const struct elf_formats *image = options->elf_file ? &run->image : NULL;

    file_uses_read(options->invocation.files, run->launch.path, "the program");
    run->screen = (struct live_view){NULL, {STDERR_FILENO}, .image = image};
    run->log =
        (struct live_view){.image = image, run->config.log_cap, run->config.policy == POLICY_EVICT};
    run->screen.arena = run->log.arena = run->launch.arena.header;

    int status = trace_name ? start_trace(run, trace_name) : 0;

    if (!status && screen && options->invocation.output)
        status = prepare_text(run, &run->screen, options->invocation.output);
    if (!status && options->log_file)
        status = prepare_text(run, &run->log, options->log_file);
    return status || (open_text(&run->screen) && open_text(&run->log)) ? status
                                                                       : EXIT_FLYREC_FAILED;
}

/* Where the trace has standard output, the program gets standard error in its place. */
static int prepare_launch(struct run *run, const char *trace_name)
{
    const struct run_options *options = run->options;

    if (trace_name && path_shares_stream(trace_name, STDERR_FILENO)) {
        say("standard error goes to %s too, and would spoil the trace; send it elsewhere",
            output_title(trace_name));
        return EXIT_BAD_INPUT;
    }

    int kept = trace_name && path_shares_stream(trace_name, STDOUT_FILENO)
                   ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                   : -1;

    if (kept >= 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);

    int status =
        launch_prepare(&run->launch, options->invocation.operands, &options->invocation.settings,
                       options->invocation.settings.on_full);

    if (kept >= 0) {
        dup2(kept, STDOUT_FILENO);
        close(kept);
    }
    return status;
}

/* They come after the fork, so the program inherits nothing from them. */
static void start_workers(struct run *run)
{
    static const char *const names[THREAD_ROLES] = {"receiver", "binary-writer", "file-writer",
                                                    "printer"};

    for (size_t i = 0; i < THREAD_ROLES && (run->options->config_file || run->options->log_file);
         i++)
        run->workers[i] = worker_start(names[i], run->config.threads[i]);
    run->writing.recording.writer = run->workers[THREAD_BINARY_WRITER];
    run->log.worker = run->workers[THREAD_FILE_WRITER];
    run->screen.worker = run->workers[THREAD_PRINTER];
}

static void start_views(struct run *run, bool screen)
{
    const struct run_options *options = run->options;

    run->session.screen = screen ? &run->screen : NULL;
    run->session.log = options->log_file ? &run->log : NULL;

    const struct formats *formats = session_start(&run->session);

    run->screen.printer.colour =
        terminal_wants_colour(&options->invocation, run->screen.printer.fd);
    if (screen)
        live_view_start(&run->screen, options, formats, false);
    if (options->log_file)
        live_view_start(&run->log, options, formats, true);
}

static void follow(void *session)
{
    session_follow(session);
}

/* No option of flyrec's helps against the kernel's losses, so those have a message of their own. */
static void say_losses(const struct run *run, const struct catalog *catalog,
                       const struct metadata *metadata)
{
    struct catalog of_program = *catalog;

    of_program.lost -= min_u64(of_program.lost, run->tap.streams.lost);
    diagnose_loss(&of_program, metadata);
    drain_say_damage(session_drain(&run->session));
    diagnose_kernel(session_drain(&run->session),
                    run->options->invocation.quiet || run->options->invocation.json);
}

/* Reads the trace that was just written. False if it cannot be read again, as a pipe cannot. */
static bool say_answer(const struct run *run, const struct analysis *analysis)
{
    const struct invocation *invocation = &run->options->invocation;
    struct printer printer = {.fd = STDERR_FILENO,
                              .colour = terminal_wants_colour(invocation, STDERR_FILENO)};
    const char *path = run->writing.path;
    struct stat status;
    struct error error;
    struct trace *trace =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? trace_open(path, &error) : NULL;
    struct reader reader;

    if (!trace)
        return false;
    reader_init(&reader, trace, &invocation->settings);
    reader_add(&reader, analysis);
    reader_start(&reader, &printer);
    reader_read(&reader);
    reader_print(&reader, invocation->json);
    reader_free(&reader);
    text_free(&printer.text);
    trace_close(trace);
    return true;
}

/* Returns whether all went well. */
static bool conclude(struct run *run, const struct catalog *catalog,
                     const struct metadata *metadata)
{
    const struct run_options *options = run->options;
    const struct session *session = &run->session;
    struct error error;

    if (!run->launch.obstacle && (catalog->events || !session->stopped))
        diagnose_emptiness(catalog, run->launch.argv[0]);
    if (diagnose_capture(catalog, metadata))
        diagnose_selection(catalog, &options->invocation.settings, catalog->launches);
    diagnose_silence(catalog, metadata);
    if (!session->screen || !run->screen.listing)
        diagnose_fault(catalog);
    if (session->writing && !session->screen && options->invocation.settings.nan &&
        catalog->events && !say_answer(run, &nan_analysis))
        say("for what --nan has found, run flyrec report --nan on the trace");
    if (session->writing && !session->screen && catalog->device_points && !session->stopped &&
        drain_has_open_launch(run->writing.recording.drain) && !options->invocation.json &&
        !say_answer(run, &last_points_analysis))
        say("for the last trace point of each work-item, run flyrec report on the trace");
    say_losses(run, catalog, metadata);
    if (options->elf_file && !elf_formats_check(&run->image, catalog, &error)) {
        say("%s", error.message);
        return false;
    }
    return !diagnose_refusal(catalog);
}

static bool finish_trace(struct run *run)
{
    struct writing *writing = &run->writing;
    struct error ignored;

    if (run->options->elf_file && elf_formats_check(&run->image, &writing->catalog, &ignored))
        metadata_copy(&writing->metadata, &run->image.metadata, 0);
    run->keeps_arena = writing->recording.problem || !writing_finish(writing);
    if (run->keeps_arena && !run->session.has_said_unwritten)
        writing_say_unwritten(writing, run->launch.arena.path);
    if (!run->keeps_arena && run->config.trace_cap &&
        writing->recording.bytes > run->config.trace_cap)
        say("warning: %s is over its cap, since its formats and definitions alone need more",
            writing->path);
    return !run->keeps_arena;
}

static const struct catalog *catalog_of(const struct run *run)
{
    return run->session.writing ? &run->writing.catalog : &run->screen.reader.catalog;
}

/* Returns whether flyrec has done all that was asked of it. */
static bool finish(struct run *run)
{
    const struct run_options *options = run->options;
    struct session *session = &run->session;
    struct live_view *views[] = {session->screen, session->log};
    struct metadata *metadata = &run->writing.metadata;
    bool written = true;

    for (size_t i = 0; i < COUNT_OF(views); i++) {
        if (views[i])
            views[i]->reader.lacks |= session->stopped ? LACKS_END : 0;
        written &= !views[i] || live_view_finish(views[i]);
    }
    run_metadata_add(metadata, &run->launch, options->config_file ? &run->config : NULL,
                     options->config_file);
    if (session->stopped)
        metadata_add(metadata, META_STOPPED, "%s", session->stopped);
    if (catalog_of(run)->has_image && drain_has_open_launch(session_drain(session)))
        metadata_add_number(metadata, META_UNDETACHED, 1);
    if (session->hung_at)
        metadata_add_number(metadata, META_HUNG_NS, session->hung_at);
    if (!session->writing) {
        histories_store(metadata, session_drain(session));
        return written && (run->screen.printer.problem ||
                           conclude(run, &run->screen.reader.catalog, metadata));
    }
    if (!finish_trace(run))
        return false;
    written &= conclude(run, &run->writing.catalog, metadata);
    writing_report(&run->writing, &options->invocation);
    return written;
}

static bool trace_until_the_end(struct run *run, bool screen)
{
    start_views(run, screen);
    worker_give(run->workers[THREAD_RECEIVER], follow, &run->session);
    worker_wait(run->workers[THREAD_RECEIVER]);

    bool done = finish(run);

    if (run->session.stopped && !run->options->invocation.quiet && !run->options->invocation.json &&
        !run->launch.ended)
        say("stopped at %s; %s runs on%s", run->session.stopped, run->launch.argv[0],
            run->launch.scoreboard ? ", and no trigger watches it any more" : "");
    if (screen)
        live_view_free(&run->screen);
    if (run->options->log_file)
        live_view_free(&run->log);
    session_free(&run->session);
    return done;
}

static int launch_and_trace(struct run *run, bool screen, const char *trace_name)
{
    const struct run_options *options = run->options;
    int status = prepare_launch(run, trace_name);

    if (status)
        return status;
    /* Whoever asks for this policy by name wants every event, at any cost in time. */
    if (options->invocation.settings.text[SETTING_ON_FULL] &&
        options->invocation.settings.on_full == ON_FULL_WAIT)
        run->launch.arena.header->flags |= ARENA_ALWAYS_WAITS;
    status = open_outputs(run, screen, trace_name);
    if (!status && options->config_file && !options->invocation.quiet && !options->invocation.json)
        run_metadata_echo(&run->config, &options->invocation.settings);
    if (!status) {
        start_workers(run);
        kernel_tap_set_levels(&run->tap, options->invocation.settings.text[SETTING_LEVEL]);
        status = launch_go(&run->launch);
    }

    bool done = !status && trace_until_the_end(run, screen);

    kernel_tap_close(&run->tap);
    for (size_t i = 0; i < THREAD_ROLES; i++)
        worker_stop(run->workers[i]);
    while (run->text_count)
        output_free(&run->texts[--run->text_count]);
    if (run->session.writing)
        writing_close(&run->writing, run->keeps_arena);
    else
        metadata_free(&run->writing.metadata);
    if (status) {
        launch_cancel(&run->launch);
        return status;
    }
    while (!run->launch.ended && launch_wait(&run->launch, HOUSEKEEPING_NS))
        continue;
    launch_close(&run->launch, run->keeps_arena);
    return done ? launch_pass_on_status(&run->launch) : EXIT_FLYREC_FAILED;
}

int run_program(const struct run_options *options, bool screen, const char *trace_name)
{
    struct run *run = xzalloc(sizeof *run);
    int status = EXIT_BAD_INPUT;
    struct error error;

    run->options = options;
    run->session =
        (struct session){.settings = &options->invocation.settings, .launch = &run->launch};
    config_init(&run->config);
    if ((!options->config_file || config_load(&run->config, options->config_file, &error)) &&
        (!options->elf_file || elf_formats_load(&run->image, options->elf_file, &error)) &&
        kernel_tap_open(&run->tap, options->kernel_trace, &error))
        status = launch_and_trace(run, screen, trace_name);
    else
        say("%s", error.message);
    kernel_tap_close(&run->tap);
    metadata_free(&run->image.metadata);
    free(run);
    return status;
}
