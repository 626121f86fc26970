// SPDX-License-Identifier: MIT
#include "tool/run/run.h"

#include "shared/settings/ranks.h"
#include "tool/analysis/last_points/last_points.h"
#include "tool/analysis/nan/nan_watch.h"
#include "tool/collect/histories.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/host/executable.h"
#include "tool/host/launcher.h"
#include "tool/output/file_names.h"
#include "tool/output/terminal.h"
#include "tool/recover/driver_traces.h"
#include "tool/recover/kernel_recovery.h"
#include "tool/run/binary_caches.h"
#include "tool/run/run_metadata.h"
#include "tool/run/session.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// clang-format off
const struct option_row run_options[] = {
    {"output-file", 0, "FILE", TEXT_IN(struct run_options, output_file),
     .help = "write a trace to FILE, as record -o does"},
    {"max-size", 0, "SIZE", TEXT_IN(struct run_options, max_size),
     .help = "keep the trace under SIZE, such as 500M, by evicting its\noldest events"},
    {"config-file", 0, "FILE", INPUT_IN(struct run_options, config_file),
     .help = "JSON with size caps, and threads' priorities and cores"},
    {"hang", 0, "TIME", SETTING(HANG),
     .help = "if a launch takes that long, end the program, and show each\nwork-item's last trace point"},
    {0}};

const struct option_row trigger_options[] = {
    {"on", 0, "TRIGGER,...", SETTING(ON), .choices = "nan|error|oom|hang=",
     .help = "save an incident at nan, error, oom or hang=TIME"},
    {"follow", 'f', .kind = OPTION_IGNORED, .help = "follow children, as is always done"},
    {0}};
// clang-format on

struct program_run {
    const struct run_options *options;
    const struct invocation *invocation; /* of `options` */
    const struct settings *settings;     /* of `invocation` */
    bool shows_screen;
    const char *trace_name; /* NULL if no trace is written */
    struct config config;
    struct elf_formats image;
    struct launch launch;
    struct trace_file file;
    struct driver_traces drivers;
    struct live_view screen, log;
    struct output screen_output, log_output;
    struct worker *workers[THREAD_ROLES];
    struct live_session session;
    bool keeps_arena;
};

/* Returns 0; or says why it failed, and returns the exit status. */
static int prepare_text(struct program_run *run, struct live_view *view, struct output *output,
                        const char *pattern)
{
    struct error error;
    char *name = output_expand(pattern, run->launch.pid, &error);
    bool is_ready =
        name && output_prepare(output, name, run->invocation->files, OUTPUT_TEXT, &error);

    free(name);
    if (!is_ready) {
        say("%s", error.message);
        return output_failure_status(output);
    }
    view->output = output;
    return 0;
}

static int start_trace(struct program_run *run)
{
    struct recording *recording = &run->file.recording;
    struct invocation for_trace = *run->invocation;

    for_trace.output = run->trace_name;
    if (!trace_file_start(&run->file, &for_trace, &run->launch.arena, run->launch.pid))
        return output_failure_status(&recording->output);
    run->session.file = &run->file;
    recording->cap =
        (struct cap){.bytes = run->config.trace_cap, .evicts = run->config.policy == POLICY_EVICT};
    if (!run->session.visit)
        snprintf(run->launch.arena.header->spool, sizeof run->launch.arena.header->spool, "%s",
                 recording->spool.path);
    driver_traces_join(&run->drivers, recording->drain);
    return 0;
}

/* Returns false, having said why. */
static bool open_text(struct live_view *view)
{
    struct error error;

    if (!view->output || (view->printer.fd = output_begin_text(view->output)) >= 0)
        return true;
    output_fail(view->output, &error);
    return say_error(&error);
}

/* Returns like prepare_text(). No file appears until every name has been accepted. */
static int open_outputs(struct program_run *run)
{
    const struct run_options *options = run->options;

    if (run->launch.path)
        file_uses_read(run->invocation->files, run->launch.path, "the program");
    driver_traces_skip(&run->drivers);
    run->screen.printer.fd = STDERR_FILENO;
    run->screen.image = run->log.image = options->elf_file ? &run->image : NULL;
    run->screen.arena = run->log.arena = run->launch.arena.header;
    run->log.cap = run->config.log_cap;
    run->log.evicts = run->config.policy == POLICY_EVICT;

    int status = run->trace_name ? start_trace(run) : 0;

    if (!status && run->shows_screen && run->invocation->output)
        status = prepare_text(run, &run->screen, &run->screen_output, run->invocation->output);
    if (!status && options->log_file)
        status = prepare_text(run, &run->log, &run->log_output, options->log_file);
    return status || (open_text(&run->screen) && open_text(&run->log)) ? status
                                                                       : EXIT_FLYREC_FAILED;
}

/* Returns like prepare_text(). If the trace goes to stdout, the program writes to stderr. */
static int prepare_launch(struct program_run *run)
{
    const char *trace_name = run->trace_name;

    /* A hang is explained by trace points, which a program from a cached binary lacks. */
    if (run->settings->text[SETTING_HANG])
        binary_caches_turn_off();
    if (trace_name && path_shares_stream(trace_name, STDERR_FILENO))
        return bad_input(
            "standard error goes to %s too, and would spoil the trace; send it elsewhere",
            output_title(trace_name));

    if (run->session.visit) {
        const struct attachment *attachment = &run->session.visit->attachment;

        run->launch = (struct launch){.arena = attachment->arena, .pid = attachment->target.pid};
        file_uses_read(run->invocation->files, attachment->arena.path, "an input");
        return 0;
    }

    int kept = trace_name && path_shares_stream(trace_name, STDOUT_FILENO)
                   ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                   : -1;

    if (kept >= 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);

    int status = launch_prepare(&run->launch, run->invocation->operands, run->settings,
                                run->settings->on_full);

    if (kept >= 0) {
        dup2(kept, STDOUT_FILENO);
        close(kept);
    }
    return status;
}

/* The threads start after the fork, so the program inherits nothing from them. */
static void start_workers(struct program_run *run)
{
    static const char *const names[THREAD_ROLES] = {"receiver", "binary-writer", "file-writer",
                                                    "printer"};

    for (size_t i = 0; i < THREAD_ROLES && (run->options->config_file || run->options->log_file);
         i++)
        run->workers[i] = worker_start(names[i], run->config.threads[i]);
    run->file.recording.writer = run->workers[THREAD_BINARY_WRITER];
    run->log.worker = run->workers[THREAD_FILE_WRITER];
    run->screen.worker = run->workers[THREAD_PRINTER];
}

static void start_views(struct program_run *run)
{
    const struct run_options *options = run->options;

    run->session.screen = run->shows_screen ? &run->screen : NULL;
    run->session.log = options->log_file ? &run->log : NULL;

    const struct formats *formats = session_start(&run->session);

    run->screen.printer.colour = terminal_wants_colour(run->invocation, run->screen.printer.fd);
    if (run->shows_screen)
        live_view_start(&run->screen, options, formats, false);
    if (options->log_file)
        live_view_start(&run->log, options, formats, true);
}

static void follow(void *session)
{
    session_follow(session);
}

/* No option of flyrec's helps against the kernel's losses, so those have a message of their own. */
static void say_losses(const struct program_run *run, const struct catalog *catalog,
                       const struct metadata *metadata)
{
    struct catalog of_program = *catalog;

    of_program.lost -= min_u64(of_program.lost, run->drivers.streams.lost);
    diagnose_loss(&of_program, metadata);
    drain_say_damage(session_drain(&run->session));
    diagnose_kernel(session_drain(&run->session), invocation_is_quiet(run->invocation));
}

/* Reads the trace that was just written. False if it cannot be read again, as a pipe cannot. */
static bool say_answer(struct program_run *run, const struct analysis *analysis)
{
    const struct invocation *invocation = run->invocation;
    struct printer printer = {.fd = STDERR_FILENO,
                              .colour = terminal_wants_colour(invocation, STDERR_FILENO)};
    const char *path = run->file.path;
    struct stat status;
    struct error error;
    struct trace *trace =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? trace_open(path, &error) : NULL;
    struct reader reader;

    if (!trace)
        return false;
    if (analysis != &nan_analysis ||
        !early_answer_print(&run->session.nan, trace, &run->file.catalog, &printer,
                            invocation->json)) {
        reader_init(&reader, trace, &invocation->settings);
        reader_add(&reader, analysis);
        reader_start(&reader, &printer);
        reader_read(&reader);
        reader_print(&reader, invocation->json);
        reader_free(&reader);
    }
    text_free(&printer.text);
    trace_close(trace);
    return true;
}

/* Says the caveats of the run. Returns false if one of them makes flyrec fail. */
static bool conclude(struct program_run *run, const struct catalog *catalog,
                     const struct metadata *metadata)
{
    const struct run_options *options = run->options;
    const struct live_session *session = &run->session;
    struct error error;

    if (session->visit && !catalog->events && !visit_was_answered(session->visit))
        return true;
    if (run->launch.pid && !session->visit && !run->launch.obstacle &&
        (catalog->events || !session->stopped))
        diagnose_emptiness(catalog, run->launch.argv[0]);
    if (run->launch.pid && diagnose_capture(catalog, metadata))
        diagnose_selection(catalog, run->settings, catalog->launches + catalog->operators);
    diagnose_silence(catalog, metadata);
    if (!session->screen || !run->screen.listing) {
        diagnose_whole_graphs(catalog);
        diagnose_fault(catalog);
    }
    if (session->file && !session->screen && run->settings->nan && catalog->events &&
        !say_answer(run, &nan_analysis))
        say("for what --nan has found, run flyrec nan on the trace");
    if (session->file && !session->screen && catalog->device_points && !session->stopped &&
        drain_has_open_launch(run->file.recording.drain) && !run->invocation->json &&
        !say_answer(run, &last_points_analysis))
        say("for the last trace point of each work-item, run flyrec report on the trace");
    diagnose_sites(catalog, &run->screen.reader.sites);
    say_losses(run, catalog, metadata);
    if (options->elf_file && !elf_formats_check(&run->image, catalog, &error))
        return say_error(&error);
    return !diagnose_refusal(catalog);
}

static bool finish_trace(struct program_run *run)
{
    struct trace_file *file = &run->file;
    struct error ignored;

    if (run->options->elf_file && elf_formats_check(&run->image, &file->catalog, &ignored))
        metadata_copy(&file->metadata, &run->image.metadata, 0);
    run->keeps_arena = file->recording.problem || !trace_file_finish(file);
    if (run->keeps_arena && !run->session.has_said_unwritten)
        trace_file_say_unwritten(file, run->launch.arena.path);
    if (!run->keeps_arena && run->config.trace_cap && file->recording.bytes > run->config.trace_cap)
        say("warning: %s is over its cap, since its formats and definitions alone need more",
            file->path);
    return !run->keeps_arena;
}

static const struct catalog *catalog_of(const struct program_run *run)
{
    return run->session.file ? &run->file.catalog : &run->screen.reader.catalog;
}

/* Returns whether flyrec has done all that was asked of it. */
static bool finish(struct program_run *run)
{
    const struct run_options *options = run->options;
    struct live_session *session = &run->session;
    struct live_view *views[] = {session->screen, session->log};
    struct metadata *metadata = &run->file.metadata;
    bool written = true;

    for (size_t i = 0; i < COUNT_OF(views); i++) {
        if (!views[i])
            continue;
        views[i]->reader.lacks |= session->stopped ? LACKS_END : 0;
        if (run->launch.ended && WIFSIGNALED(run->launch.status))
            views[i]->signal = WTERMSIG(run->launch.status);
        views[i]->has_hung = session->hung_at != 0;
        written &= live_view_finish(views[i]);
    }
    if (session->visit)
        visit_add_metadata(session->visit, metadata);
    else
        run_metadata_add(metadata, &run->launch,
                         options->config_file || options->max_size ? &run->config : NULL,
                         options->config_file);
    if (session->stopped)
        metadata_add(metadata, META_STOPPED, "%s", session->stopped);
    if (catalog_of(run)->has_image && drain_has_open_launch(session_drain(session)))
        metadata_add_number(metadata, META_UNDETACHED, 1);
    if (session->hung_at)
        metadata_add_number(metadata, META_HUNG_NS, session->hung_at);
    if (!session->file) {
        histories_store(metadata, session_drain(session));
        return written && (run->screen.printer.problem ||
                           conclude(run, &run->screen.reader.catalog, metadata));
    }
    if (!finish_trace(run))
        return false;
    written &= conclude(run, &run->file.catalog, metadata);
    trace_file_report(&run->file, run->invocation);
    return written;
}

static bool trace_until_the_end(struct program_run *run)
{
    struct visit *visit = run->session.visit;

    start_views(run);
    if (visit)
        visit_begin(visit);
    if (visit && !invocation_is_quiet(run->invocation))
        say("%s %s %s %s; Ctrl-C stops", run->shows_screen ? "watching" : "recording", visit->name,
            run->settings->duration_ns ? "for" : "until",
            run->settings->duration_ns ? run->settings->text[SETTING_DURATION] : "it ends");
    if (!run->launch.pid && !run->settings->duration_ns && !invocation_is_quiet(run->invocation))
        say("%s %s; Ctrl-C stops", run->shows_screen ? "watching" : "recording",
            run->options->kernel_trace);
    worker_give(run->workers[THREAD_RECEIVER], follow, &run->session);
    worker_wait(run->workers[THREAD_RECEIVER]);

    bool done = finish(run);

    if (run->session.stopped && !invocation_is_quiet(run->invocation) && run->launch.pid &&
        !run->launch.ended)
        say("stopped at %s; %s runs on%s", run->session.stopped,
            visit ? visit->name : run->launch.argv[0],
            run->launch.scoreboard ? ", and no trigger watches it any more" : "");
    if (run->shows_screen)
        live_view_free(&run->screen);
    if (run->options->log_file)
        live_view_free(&run->log);
    session_free(&run->session);
    return done;
}

static int launch_and_trace(struct program_run *run)
{
    int status = prepare_launch(run);

    if (status)
        return status;
    /* An explicit --on-full wait asks for every event, even if the collector stalls. */
    if (!run->session.visit && run->settings->text[SETTING_ON_FULL] &&
        run->settings->on_full == ON_FULL_WAIT)
        run->launch.arena.header->flags |= ARENA_ALWAYS_WAITS;
    status = open_outputs(run);
    if (!status && !system_sources_start(&run->session.system, &run->file.recording, run->settings,
                                         run->launch.pid))
        status = EXIT_FLYREC_FAILED;
    if (!status && run->options->config_file && !invocation_is_quiet(run->invocation))
        run_metadata_echo(&run->config, run->settings);
    if (!status) {
        start_workers(run);
        driver_traces_set_levels(&run->drivers, run->settings->text[SETTING_LEVEL]);
        status = run->session.visit ? 0 : launch_go(&run->launch);
    }

    bool done = !status && trace_until_the_end(run);

    driver_traces_close(&run->drivers);
    for (size_t i = 0; i < THREAD_ROLES; i++)
        worker_stop(run->workers[i]);
    if (run->log.output)
        output_free(run->log.output);
    if (run->screen.output)
        output_free(run->screen.output);
    if (run->session.file)
        trace_file_close(&run->file, run->keeps_arena);
    else
        metadata_free(&run->file.metadata);
    if (run->session.visit)
        return status || done ? status : EXIT_FLYREC_FAILED;
    if (status) {
        launch_cancel(&run->launch);
        return status;
    }
    while (run->launch.pid && !run->launch.ended && launch_wait(&run->launch, HOUSEKEEPING_NS))
        continue;
    launch_close(&run->launch, run->keeps_arena);
    return done ? launch_pass_on_status(&run->launch) : EXIT_FLYREC_FAILED;
}

int exec_unless_rank_selected(const char *ranks, char **program)
{
    if (ranks_have(ranks, launcher_rank()))
        return 0;
    if (!launcher_rank())
        say("warning: this is no rank of a job, and so counts as 0, which --rank leaves out; "
            "put flyrec inside the launcher, as in: mpirun flyrec --rank N ./app");
    execvp(program[0], program);

    int problem = errno;

    say("cannot run %s: %s", program[0], strerror(problem));
    return problem == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Returns like prepare_text(). */
static int check_without_program(const struct run_options *options)
{
    const struct invocation *invocation = &options->invocation;

    if (!options->kernel_trace)
        return bad_input("the program to run is missing; usage: flyrec %s [OPTIONS] %s",
                         invocation->command->name, invocation->command->operands);
    if (options->system.sched || options->ranks || invocation->settings.triggers ||
        invocation->settings.hang_ns)
        return bad_input("--sched, --rank, --on and --hang need a program to run");
    return 0;
}

int run_visit(const struct run_options *options, struct visit *visit, bool shows_screen,
              const char *trace_name)
{
    struct program_run *run = xzalloc(sizeof *run);
    struct error error;
    int status;

    run->options = options;
    run->invocation = &options->invocation;
    run->settings = run->session.settings = visit ? &visit->settings : &run->invocation->settings;
    run->session.visit = visit;
    run->session.launch = &run->launch;
    run->session.drivers = &run->drivers;
    run->shows_screen = shows_screen;
    run->trace_name = trace_name;
    config_init(&run->config);
    if ((!options->config_file || config_load(&run->config, options->config_file, &error)) &&
        (!options->max_size ||
         (trace_name
              ? config_set_max_size(&run->config, options->max_size, &error)
              : fail(&error,
                     "--max-size caps a trace file; use flyrec record, or add --output-file"))) &&
        (!options->elf_file || elf_formats_load(&run->image, options->elf_file, &error)) &&
        driver_traces_open(&run->drivers, options->kernel_trace, &error) &&
        (!visit || (visit_check_request(visit, options, shows_screen, &error) &&
                    visit_check_levels(visit, &run->drivers, &error))) &&
        system_sources_open(&run->session.system, &options->system, &error))
        status = launch_and_trace(run);
    else
        status = bad_input("%s", error.message);
    driver_traces_close(&run->drivers);
    system_sources_close(&run->session.system);
    metadata_free(&run->image.metadata);
    free(run);
    return status;
}

int run_program(const struct run_options *options, bool shows_screen, const char *trace_name)
{
    int status = options->invocation.operand_count
                     ? exec_unless_rank_selected(options->ranks, options->invocation.operands)
                     : check_without_program(options);

    return status ? status : run_visit(options, NULL, shows_screen, trace_name);
}
