// SPDX-License-Identifier: MIT
#include "shared/arena/flags.h"
#include "tool/cases/capture/garbage.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/explain/explanation.h"
#include "tool/host/launcher.h"
#include "tool/options/common_options.h"
#include "tool/output/file_names.h"
#include "tool/output/terminal.h"
#include "tool/reader/names.h"
#include "tool/run/binary_caches.h"
#include "tool/run/run.h"
#include "tool/run/run_metadata.h"
#include "util/alloc.h"
#include "util/folders.h"
#include "util/name_claim.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_FOLDER "flyrec.explain"
#define DATASET "explain"
#define TRACE_FILE "trace.dat"
#define PAGE_FILE "page.html"
#define JSON_FILE "explanation.json"
#define PAGE_ANCHOR "<main>"
#define TRACE_BYTES (8u << 20)
#define CASES_BYTES (6ull << 30)
#define DEFAULT_BUDGET_NS (20 * NS_PER_SECOND)
#define EXPORT_LIMIT_NS (120 * NS_PER_SECOND)

struct explain_options {
    struct invocation invocation;
    const char *ranks, *hang, *budget;
    bool keeps_going;
};

// clang-format off
static const struct option_row explain_rows[] = {
    OUTPUT_OPTION("DIR", "the folder (" DEFAULT_FOLDER ");\n" EXPANSIONS_HELP),
    {"keep-going", FLAG_IN(struct explain_options, keeps_going),
     .help = "let the program run to its end after a NaN"},
    {"hang", 0, "TIME", TEXT_IN(struct explain_options, hang),
     .help = "a launch that takes that long has hung (by default,\nonly one for which there is evidence)"},
    {"budget", 0, "TIME", TEXT_IN(struct explain_options, budget),
     .help = "how long the checker searches a run that has no symptom (20s)"},
    {"nan-above", 0, "X", SETTING(NAN_ABOVE), .help = "follow values whose magnitude is above X too"},
    {"no-tensors", SETTING(TENSORS), .implied = "0", .help = "leave PyTorch and Triton alone, and examine only launches"},
    {"unroll-graphs", SETTING(UNROLL_GRAPHS), .implied = "1", .help = "run CUDA graphs node by node, to examine their kernels"},
    {"max-buffer", 0, "SIZE", SETTING(MAX_BUFFER), .help = "CUDA: do not read a larger allocation (256M)"},
    {"quiet", 'q', FLAG_IN(struct invocation, quiet), .help = "do not show progress"},
    {0}};
// clang-format on

struct explain_job {
    struct explain_options *options;
    struct observation run;
    struct explanation explanation;
    struct printer printer;
    char *folder;
    int claim; /* on the folder's name, or -1 */
};

static char *path_in(const struct explain_job *job, const char *name)
{
    return xasprintf("%s/%s", job->folder, name);
}

/* Whatever the environment says, the answer needs all events, and the buffers as they are. */
static bool settle_options(struct explain_job *job, struct error *error)
{
    static const struct {
        enum setting setting;
        const char *text;
    } fixed[] = {{SETTING_EVENTS, "all"},    {SETTING_ON_FULL, "wait"}, {SETTING_VALUES, "0"},
                 {SETTING_CLOCK, "ordered"}, {SETTING_NAN, "1"},        {SETTING_HASH, "0"}};
    const struct explain_options *options = job->options;
    struct settings *settings = &job->options->invocation.settings;
    uint64_t *budget_ns = &job->explanation.search.budget_ns;

    *budget_ns = DEFAULT_BUDGET_NS;
    if (options->hang && !parse_time(options->hang, false, &job->run.hang_ns, error))
        return blame_option("--hang", error);
    if (options->budget && !parse_time(options->budget, true, budget_ns, error))
        return blame_option("--budget", error);
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (!settings_set(settings, fixed[i].setting, fixed[i].text, error))
            return false;
    if (options->invocation.output && !*options->invocation.output)
        return fail(error, "-o: the name is empty");
    /* The program needs to know only that hangs are watched for. */
    return settings_set(settings, SETTING_HANG, options->hang ? options->hang : "30s", error);
}

static bool name_folder(struct explain_job *job, struct error *error)
{
    const char *given = job->options->invocation.output;
    const char *pattern = given                   ? given
                          : launcher_has_others() ? "flyrec.rank%r.explain"
                                                  : DEFAULT_FOLDER;
    char *name = output_expand(pattern, job->run.launch.pid, error);
    unsigned number;

    for (size_t end = name ? strlen(name) : 0; end > 1 && name[end - 1] == '/'; end--)
        name[end - 1] = '\0';
    job->folder = name;
    if (!name || !output_check_folder(name, error))
        return false;
    job->claim = name_claim(name, &number);
    if (number) {
        job->folder = name_with_number(name, number);
        say("%s is being written by another flyrec, so this goes to %s", name, job->folder);
        free(name);
    }
    return true;
}

/* Removes the folders that have stayed empty. */
static void close_cases(struct explain_job *job)
{
    char *paths[] = {xstrdup(job->run.capture.cases.blobs.dataset), path_in(job, CASES_FOLDER),
                     path_in(job, BLOBS_FOLDER)};

    case_store_close(&job->run.capture.cases);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        rmdir(paths[i]);
        free(paths[i]);
    }
}

/* Returns false, having said why. */
static bool open_outputs(struct explain_job *job)
{
    struct observation *run = &job->run;
    struct invocation for_trace = job->options->invocation;
    struct text pattern = {0};
    struct error error;

    run->capture.cases = (struct case_store){.last = UINT64_MAX, .blobs.budget = CASES_BYTES};
    file_uses_read(for_trace.files, run->launch.path, "the program");
    if (!name_folder(job, &error) ||
        !case_store_open(&run->capture.cases, job->folder, DATASET, &error))
        return say_error(&error);
    for (const char *at = job->folder; *at; at++)
        text_printf(&pattern, "%s%c", *at == '%' ? "%" : "", *at);
    text_add(&pattern, "/" TRACE_FILE);
    for_trace.output = text_string(&pattern);

    bool is_open = trace_file_start(&run->file, &for_trace, &run->launch.arena, run->launch.pid);

    text_free(&pattern);
    if (!is_open) {
        close_cases(job);
        return false;
    }
    run->file.recording.cap = (struct cap){.bytes = TRACE_BYTES, .evicts = true};
    snprintf(run->launch.arena.header->spool, sizeof run->launch.arena.header->spool, "%s",
             run->file.recording.spool.path);
    if (!stash_file_create(&run->stash, run->launch.scoreboard, &error)) {
        say("warning: %s; no launch can be run again", error.message);
        return true;
    }
    arena_set_flag(run->launch.arena.header, ARENA_CAPTURES);
    arena_set_flag(run->launch.arena.header, ARENA_HOLDS_LAUNCHES);
    return true;
}

/* What an earlier run has left must not pass for this one's. */
static void set_aside(const char *path)
{
    char *old = xasprintf("%s" OLD_SUFFIX, path);

    if (access(path, F_OK) == 0 &&
        (!is_folder(old) || !is_folder(path) || garbage_remove_dataset(old)))
        rename(path, old);
    free(old);
}

/* Returns whether there is a trace of this run. */
static bool finish_trace(struct observation *run)
{
    struct trace_file *file = &run->file;

    run_metadata_add(&file->metadata, &run->launch, NULL, NULL);
    if (run->slow.has_hung)
        metadata_add_number(&file->metadata, META_HUNG_NS, run->slow.hung_at);
    if (!run->reader.catalog.events) {
        set_aside(file->recording.output.path);
        return false;
    }
    if (trace_file_finish(file))
        return true;
    say("cannot write %s: %s", file->path, strerror(file->recording.problem));
    return false;
}

static void add_html(struct text *out, const char *text)
{
    for (; *text; text++)
        if (strchr("<>&\"", *text))
            text_printf(out, "&#%d;", *text);
        else
            text_add_char(out, *text);
}

/* Puts the explanation at the top of the exported page. */
static bool write_page(struct explain_job *job, struct errand *export, const char *path)
{
    const struct explanation *explanation = &job->explanation;
    struct printer plain = {.fd = -1};
    struct text head = {0};
    struct error error;

    /* It has been waiting on its full pipe during the replays. */
    export->deadline = clock_ns(CLOCK_MONOTONIC) + EXPORT_LIMIT_NS;
    replays_await(export);

    const char *page = text_string(&export->output), *rest = strstr(page, PAGE_ANCHOR);
    bool is_written = false;

    if (rest && !export->was_stopped) {
        rest += strlen(PAGE_ANCHOR);
        explanation_print(explanation, job->folder, &plain);
        text_add_bytes(&head, page, (size_t)(rest - page));
        text_add(&head, "\n  <section id=\"explanation\" class=\"card\"><h2>Explanation</h2>"
                        "<pre style=\"overflow-x: auto\">");
        add_html(&head, text_string(&plain.text));
        text_add(&head, "</pre>");
        if (explanation->noted) {
            text_printf(&head, "<a href=\"#select=%" PRIu64 "@", explanation->number);
            add_safe_name(&head, kernel_short_name(explanation->kernel));
            text_add(&head, "\">Select that launch in the timeline</a>");
        }
        text_add(&head, "</section>");
        is_written = output_put(path, job->options->invocation.files, text_span(&head),
                                (struct span){rest, export->output.length - (size_t)(rest - page)},
                                &error) ||
                     say_error(&error);
    } else {
        say("there is no page, since the export of the trace did not finish");
    }
    text_free(&plain.text);
    text_free(&head);
    return is_written;
}

static void say_caveats(struct observation *run)
{
    const struct store *blobs = &run->capture.cases.blobs;
    const struct catalog *catalog = &run->reader.catalog;

    if (!run->launch.obstacle && !catalog->operators)
        diagnose_emptiness(catalog, run->launch.argv[0]);
    diagnose_sites(catalog, &run->reader.sites);
    diagnose_loss(catalog, &(struct metadata){0});
    drain_say_damage(run->file.recording.drain);
    if (blobs->problem)
        say("cannot write a case to %s: %s", blobs->root, strerror(blobs->problem));
}

static void keep_the_case(struct explain_job *job)
{
    struct store *blobs = &job->run.capture.cases.blobs;

    notebook_keep_only(&job->run.notebook, job->explanation.noted);
    store_mark_whole(blobs);
    if (!blobs->begun)
        set_aside(blobs->dataset);
    blobs->has_garbage = true;
}

/* Returns the exit status. */
static int answer(struct explain_job *job)
{
    const struct invocation *invocation = &job->options->invocation;
    struct observation *run = &job->run;
    char *page = path_in(job, PAGE_FILE), *json_path = path_in(job, JSON_FILE);
    bool has_trace = finish_trace(run);
    struct errand export = {0};
    struct text json = {0};
    struct error error;

    if (has_trace)
        errand_start(&export,
                     (const char *[]){"export", "--format=html", "-o", "-", "--",
                                      run->file.recording.output.path, NULL},
                     EXPORT_LIMIT_NS);
    explanation_find(&job->explanation);
    keep_the_case(job);

    bool has_page = has_trace && write_page(job, &export, page);

    if (!has_page)
        set_aside(page);
    explanation_add_json(&job->explanation, has_page ? page : NULL, &json);

    bool is_written =
        output_put(json_path, invocation->files, text_span(&json), string_span(NULL), &error);

    if (is_written)
        observation_say(run, "wrote %s%s%s", json_path, has_page ? " and " : "",
                        has_page ? page : "");
    if (invocation->json)
        text_add_bytes(&job->printer.text, json.data, json.length);
    else
        explanation_print(&job->explanation, job->folder, &job->printer);
    printer_flush(&job->printer);
    say_caveats(run);
    if (!is_written)
        say("%s", error.message);
    else if (job->printer.problem && job->printer.problem != EPIPE)
        say("cannot write standard output: %s", strerror(job->printer.problem));
    errand_free(&export);
    text_free(&json);
    free(json_path);
    free(page);

    int status = explanation_status(&job->explanation);

    return !status && !is_written ? EXIT_BAD_INPUT : status;
}

/* With --json, standard output has only the answer, and the program writes to standard error. */
static bool prepare_launch(struct explain_job *job)
{
    const struct invocation *invocation = &job->options->invocation;

    job->printer = (struct printer){.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                                    .colour = terminal_wants_colour(invocation, STDOUT_FILENO)};
    if (invocation->json)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    binary_caches_turn_off();
    return launch_prepare(&job->run.launch, invocation->operands, &invocation->settings,
                          ON_FULL_WAIT) == 0;
}

static int run_job(struct explain_job *job)
{
    struct observation *run = &job->run;
    int status = EXIT_BAD_INPUT;

    if (!prepare_launch(job))
        return status;
    if (!open_outputs(job)) {
        launch_cancel(&run->launch);
        return status;
    }

    bool has_started = launch_go(&run->launch) == 0;

    if (has_started) {
        observation_say(run, "running %s, and watching for a NaN, a crash, a hang or a failed call",
                        run->launch.argv[0]);
        observation_follow(run);
        status = answer(job);
        explanation_free(&job->explanation);
        notebook_close_cases(&run->notebook);
        run->capture.stopped = true;
        capture_finish(&run->capture);
        observation_free(run);
    }
    stash_file_close(&run->stash);
    trace_file_close(&run->file, false);
    close_cases(job);
    if (has_started) {
        launch_close(&run->launch, false);
    } else {
        launch_cancel(&run->launch);
        rmdir(job->folder);
    }
    return status;
}

static int run(void *given)
{
    struct explain_options *options = given;
    int status = exec_unless_rank_selected(options->ranks, options->invocation.operands);

    if (status)
        return status;

    struct explain_job *job = xzalloc(sizeof *job);
    struct error error;

    job->options = options;
    job->claim = job->printer.fd = -1;
    job->run.invocation = &options->invocation;
    job->run.keeps_going = options->keeps_going;
    job->explanation.search.run = &job->run;
    status = settle_options(job, &error) ? run_job(job) : bad_input("%s", error.message);
    close_quietly(job->claim);
    close_quietly(job->printer.fd);
    text_free(&job->printer.text);
    free(job->folder);
    free(job);
    return status;
}

const struct command explain_command = {
    .name = "explain",
    .run = run,
    .runs_a_program = true,
    .options_size = sizeof(struct explain_options),
    .tables = {{explain_rows},
               {type_option},
               {site_options},
               {rank_option, offsetof(struct explain_options, ranks)},
               {colour_option}},
    .operands = "[-o DIR] [--] PROGRAM...",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .purpose = "run a program, and follow its first symptom to the line",
    .details =
        "A symptom is a NaN, a crash, a hang, a failed call, an access outside a buffer or a race\n"
        "inside a kernel. The launch at fault runs again under a checker, for the kernel's line.\n"
        "DIR gets " JSON_FILE ", that launch as a case, the trace and a page. A program that has\n"
        "hung or made a NaN is ended. Exits with 0 for clean, 1 for found, and 2 for unknown.",
    .examples = "  flyrec explain python3 train.py\n"
                "  flyrec explain --hang 10m ./app     its kernels may take minutes\n"
                "  flyrec replay --sanitize " DEFAULT_FOLDER "\n",
};
