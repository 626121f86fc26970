// SPDX-License-Identifier: MIT
#include "tool/analysis/export/formats.h"
#include "tool/analysis/export/record_builder.h"
#include "tool/analysis/job_traces.h"
#include "tool/analysis/question.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/output/file_names.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/progress.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define FORMAT_NAMES "html, perfetto, chrome, sqlite, csv"
#define VIEWER_MAX_BYTES 500000000 /* about what Perfetto can load in a browser */

struct export_options {
    struct question question;
    const char *format, *ranks;
    bool gzip;
};

// clang-format off
static const struct option_row export_rows[] = {
    OUTPUT_OPTION("OUT", "the file to write; for csv, or one for each rank, a folder"),
    {"format", 0, "F", TEXT_IN(struct export_options, format), .choices = "html|perfetto|chrome|sqlite|csv",
     .help = "html, perfetto, chrome, sqlite or csv"},
    {"gzip", FLAG_IN(struct export_options, gzip), .help = "compress it"},
    {0}};
// clang-format on

static const struct export_format {
    const char *name;
    const char *extensions[3];                         /* the first is the default */
    struct sink *(*open)(const char *path, bool gzip); /* NULL if it writes a folder */
    bool is_tables;                                    /* one output takes any number of traces */
    unsigned flags;                                    /* enum output_flag */
} formats[] = {
    {"html", {"html", "htm"}, html_open},
    {"perfetto", {"pftrace", "perfetto-trace", "perfetto"}, perfetto_open, .flags = OUTPUT_BINARY},
    {"chrome", {"json"}, chrome_open},
    {"sqlite", {"sqlite", "db", "sqlite3"}, sqlite_open, .is_tables = true, .flags = OUTPUT_BINARY},
    {"csv", {"csv"}, .is_tables = true},
};

struct export_job {
    const struct export_options *options;
    const struct export_format *format;
    char *const *inputs;
    size_t input_count;
    char *output;
    struct staging staging;
    struct sink *sink; /* while one is open */
    uint64_t traces, events, lost;
    bool has_damage;
};

static volatile sig_atomic_t ending_signal;

static void note_signal(int number)
{
    ending_signal = number;
}

/* Defers the fatal signals, so that temporary files can be removed. Ignored ones stay ignored. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = note_signal}, before;

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    signal(SIGXFSZ, SIG_IGN);
}

static bool has_extension(const char *path, size_t length, const char *extension)
{
    size_t size = extension ? strlen(extension) : length;

    return size < length && path[length - size - 1] == '.' &&
           strncasecmp(path + length - size, extension, size) == 0;
}

static bool choose_format(struct export_job *job, struct error *error)
{
    const char *name = job->options->format, *path = job->options->question.invocation.output;
    size_t length = path ? strlen(path) : 0;
    bool says_gzip = has_extension(path, length, "gz");

    job->staging.gzip = job->options->gzip || says_gzip;
    length -= says_gzip ? strlen(".gz") : 0;
    job->format = name || path ? NULL : formats;
    for (const struct export_format *format = formats; format < formats + COUNT_OF(formats);
         format++)
        for (size_t i = 0; i < COUNT_OF(format->extensions); i++)
            if (name ? strcmp(name, format->name) == 0
                     : has_extension(path, length, format->extensions[i]))
                job->format = format;
    if (!job->format && name)
        return fail(error, "--format: '%s' is not one of " FORMAT_NAMES, name);
    if (!job->format)
        return fail(error, "the name %s implies no format; give --format one of " FORMAT_NAMES,
                    path);
    return !job->staging.gzip || job->format->open != sqlite_open ||
           fail(error, "SQLite cannot open a compressed database; --gzip is for the other formats");
}

static bool writes_folder(const struct export_job *job)
{
    return !job->format->open || (job->input_count > 1 && !job->format->is_tables);
}

static bool name_output(struct export_job *job, struct error *error)
{
    const char *path = job->options->question.invocation.output;

    if (path && !*path)
        return fail(error, "-o: the name is empty");
    job->output = path                 ? output_expand(path, getpid(), error)
                  : writes_folder(job) ? xasprintf("flyrec-%s", job->format->name)
                                       : xasprintf("flyrec.%s%s", job->format->extensions[0],
                                                   job->staging.gzip ? ".gz" : "");
    if (!job->output || !writes_folder(job))
        return job->output;
    job->staging.folder = (struct export_folder){.path = job->output,
                                                 .extension = job->format->extensions[0],
                                                 .has_tables = job->format->is_tables};
    return output_check_folder(job->output, error);
}

static bool open_sink(struct export_job *job, const struct origins *origins, struct error *error)
{
    const struct export_format *format = job->format;

    if (!format->open) {
        job->sink = csv_open(&job->staging);
        return true;
    }

    const char *draft = writes_folder(job)
                            ? staging_add_part(&job->staging, NULL, origins->all->rank, error)
                            : staging_add_file(&job->staging, job->output, format->flags,
                                               format->open == sqlite_open, error);

    job->sink = draft ? format->open(draft, job->staging.gzip) : NULL;
    return draft;
}

static bool close_sink(struct export_job *job, struct error *error)
{
    if (!job->sink)
        return true;
    job->sink->methods->close(job->sink);

    bool is_written =
        !job->sink->has_failed ||
        fail(error, "cannot write %s: %.900s", output_title(job->output), job->sink->error.message);

    free(job->sink);
    job->sink = NULL;
    return is_written;
}

/* Says why the export is empty, if it is. False if the selection names what is not there. */
static bool diagnose(struct reader *reader, const struct question *question)
{
    if (!diagnose_scope(reader, question))
        return true;
    if (!trace_is_recording(reader->trace))
        return diagnose_mixture(reader->trace->path, &reader->filter);
    diagnose_emptiness(&reader->catalog, "the recorded program");
    return diagnose_selection(&reader->catalog, reader->filter.settings,
                              reader->filter.launches_passed);
}

static bool is_of_other_rank(struct reader *reader, const struct event *event)
{
    reader->should_stop |= ending_signal != 0;
    return !origin_of(reader->context, event->instance)->is_wanted;
}

static void add_option(struct text *out, const char *name, const char *value)
{
    if (!value)
        return;
    text_printf(out, "%s--%s ", out->length ? " " : "", name);
    text_add_shell_word(out, value);
}

static void add_selection(struct text *out, const struct export_options *options)
{
    const struct question *question = &options->question;
    const struct settings *settings = &question->invocation.settings;

    add_option(out, "from", question->from);
    add_option(out, "to", question->to);
    add_option(out, "rank", options->ranks);
    add_option(out, "pid", question->pids);
    add_option(out, "cpu", question->cpus);
    add_option(out, "events", settings->text[SETTING_EVENTS]);
    add_option(out, "kernel", settings->text[SETTING_KERNEL]);
    add_option(out, "launch", settings->text[SETTING_LAUNCH]);
    add_option(out, "mode", settings->critical_only ? "CRIT" : NULL);
    add_option(out, "items", settings->text[SETTING_ITEMS]);
}

static bool read_events(struct export_job *job, struct reader *reader, struct origins *origins)
{
    reader->ignores = is_of_other_rank;
    reader->context = origins;
    if (job->sink->methods->attach)
        job->sink->methods->attach(job->sink, reader, origins);

    struct record_builder *builder = reader_add(reader, &record_builder_analysis);
    struct text selection = {0};

    add_selection(&selection, job->options);
    builder->sink = job->sink;
    builder->source = (struct export_source){.trace = reader->trace,
                                             .origins = origins,
                                             .is_one_of_many = job->input_count > 1,
                                             .selection = text_string(&selection)};
    reader_start(reader, NULL);
    reader_read(reader);
    text_free(&selection);
    job->traces++;
    job->events += reader->catalog.events;
    job->lost += reader->catalog.lost;
    if (reader->lacks & LACKS_DAMAGED_PART) {
        say("%s; the events that are whole were read", reader->trace->problem.message);
        job->has_damage = true;
        return true;
    }
    return job->input_count > 1 || ending_signal || job->sink->has_failed ||
           diagnose(reader, &job->options->question);
}

/* On failure, the error is empty if the cause has been printed already. */
static bool export_trace(struct export_job *job, const char *path, struct error *error)
{
    struct trace *trace = trace_open_any(path, error);
    struct origins origins;
    struct reader reader;

    if (!trace)
        return false;
    origins_read(&origins, trace, job->options->ranks);
    export_folder_add_trace(&job->staging.folder, trace, &origins);

    bool ok = !origins.wanted || question_start(&reader, trace, &job->options->question, error);

    if (ok && origins.wanted) {
        ok = (job->sink || open_sink(job, &origins, error)) &&
             (read_events(job, &reader, &origins) || fail(error, "%s", ""));
        reader_free(&reader);
        ok = ok && ((job->format->is_tables && !job->sink->has_failed) || close_sink(job, error));
    }
    origins_free(&origins);
    trace_close(trace);
    return ok;
}

static bool export_all(struct export_job *job, struct error *error)
{
    struct file_uses traces = {0};
    struct error ignored;
    bool ok = true;

    for (size_t i = 0; ok && i < job->input_count; i++) {
        file_uses_read(job->staging.uses, job->inputs[i], "an input");
        ok = file_uses_read(&traces, job->inputs[i], "an input") ||
             fail(error, "%s is given twice, and would be counted twice", job->inputs[i]);
    }
    file_uses_free(&traces);
    catch_signals();
    progress_begin("export");
    for (size_t i = 0; ok && !ending_signal && i < job->input_count; i++) {
        progress_enter_part(i, job->input_count);
        ok = export_trace(job, job->inputs[i], error);
    }
    ok = close_sink(job, ok ? error : &ignored) && ok;
    progress_end();
    if (ending_signal)
        return fail(error, "interrupted; nothing was written");
    return ok && (job->traces ||
                  fail(error, "--rank %s: no trace is of such a rank", job->options->ranks));
}

static bool report(const struct export_job *job, uint64_t bytes)
{
    const struct export_format *format = job->format;
    const char *name = writes_folder(job) ? job->output : job->staging.files->name;
    struct text out = {0};

    if (job->options->question.invocation.json) {
        json_open(&out, NULL, '{');
        json_string(&out, "file", name);
        json_string(&out, "format", format->name);
        json_unsigned(&out, "version", EXPORT_VERSION);
        json_unsigned(&out, "files", job->staging.count);
        json_unsigned(&out, "bytes", bytes);
        json_unsigned(&out, "events", job->events);
        json_unsigned(&out, "lost", job->lost);
        text_add(&out, "}\n");
    } else if (!job->options->question.invocation.quiet) {
        text_printf(&out, "%" PRIu64 " event%s", job->events, plural(job->events));
        if (job->lost)
            text_printf(&out, " (%" PRIu64 " more were lost)", job->lost);
        if (writes_folder(job))
            text_printf(&out, " in %zu file%s", job->staging.count, plural(job->staging.count));
        text_add(&out, bytes ? ", " : "");
        if (bytes)
            text_add_size(&out, bytes);
        say("wrote %s: %s%s", output_title(name), text_string(&out),
            job->traces > 1 && !format->is_tables ? "; for one timeline, run flyrec merge first"
                                                  : "");
    }
    if (!format->is_tables && bytes / job->staging.count > VIEWER_MAX_BYTES)
        say("a browser may not load that much; --from, --to, --rank and -e select less");
    if (job->options->question.invocation.json)
        return print_beside(name, &out);
    text_free(&out);
    return true;
}

static int run(void *given)
{
    const struct export_options *options = given;
    const struct invocation *invocation = &options->question.invocation;
    static char *const usual[] = {DEFAULT_TRACE};
    size_t named = (size_t)invocation->operand_count;
    glob_t ranks = {0};
    size_t found = job_find_traces(invocation, &ranks);
    struct export_job job = {
        .options = options,
        .inputs = found   ? ranks.gl_pathv
                  : named ? invocation->operands
                          : usual,
        .input_count = found ? found : max_u64(named, 1),
        .staging.uses = invocation->files,
    };
    struct error error;
    bool is_written =
        check_one_job(invocation->operands, named, "export each job by itself", &error) &&
        choose_format(&job, &error) && name_output(&job, &error) && export_all(&job, &error);
    uint64_t bytes = staging_bytes(&job.staging);

    is_written = is_written && staging_commit(&job.staging, &error);

    bool is_reported = is_written && report(&job, bytes);

    if (!is_written && error.message[0])
        say("%s", error.message);
    staging_free(&job.staging);
    free(job.output);
    globfree(&ranks);
    if (ending_signal) {
        signal(ending_signal, SIG_DFL);
        raise(ending_signal);
    }
    return is_reported && !job.has_damage ? 0 : EXIT_BAD_INPUT;
}

const struct command export_command = {
    .name = "export",
    .run = run,
    .options_size = sizeof(struct export_options),
    .tables = {{export_rows},
               SELECTION_TABLES,
               {site_options},
               {input_file_option},
               {rank_option, offsetof(struct export_options, ranks)},
               {quiet_option}},
    .operands = "[FILE...]",
    .max_operands = INT_MAX,
    .purpose = "write a trace as a page, for Perfetto, or as tables",
    .details =
        "Without --format, the name of OUT says which it is; without both, FILE (flyrec.dat)\n"
        "becomes flyrec.html. Several FILEs go into one database, or into a folder with a part\n"
        "for each rank. For ranks on one timeline, merge them first.",
    .examples = "  flyrec export                              one page, to open in a browser\n"
                "  flyrec export -o run.pftrace --from +2s    for ui.perfetto.dev\n"
                "  flyrec export -o run.sqlite run.dat\n"
                "  flyrec export --format csv -o job *.dat    for DuckDB and Spark\n",
};
