// SPDX-License-Identifier: MIT
#include "tool/analysis/export/flatten.h"
#include "tool/analysis/export/formats.h"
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
    const char *extensions[3];                         /* the first is flyrec's choice */
    struct sink *(*open)(const char *path, bool gzip); /* NULL if it writes a folder */
    bool is_tables;                                    /* which take any number of traces */
    unsigned flags;
} formats[] = {
    {"html", {"html", "htm"}, html_open},
    {"perfetto", {"pftrace", "perfetto-trace", "perfetto"}, perfetto_open, false, OUTPUT_BINARY},
    {"chrome", {"json"}, chrome_open},
    {"sqlite", {"sqlite", "db", "sqlite3"}, sqlite_open, true, OUTPUT_BINARY},
    {"csv", {"csv"}, NULL, true},
};

struct export_job {
    const struct export_options *options;
    const struct export_format *format;
    const char *const *inputs;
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

/* So that the drafts are removed first. A signal that is being ignored stays so. */
static void catch_endings(void)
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
    job->staging.folder =
        (struct export_folder){job->output, job->format->extensions[0], job->format->is_tables};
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
    struct sink *sink = job->sink;
    struct error cause;

    job->sink = NULL;
    return !sink || sink->methods->close(sink, &cause) ||
           fail(error, "cannot write %s: %.900s", output_title(job->output), cause.message);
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

static bool read_events(struct export_job *job, struct reader *reader, struct origins *origins)
{
    struct flattener *flattener = reader_add(reader, &flatten_analysis);

    flattener->sink = job->sink;
    flattener->source = (struct source){
        .trace = reader->trace, .origins = origins, .is_one_of_many = job->input_count > 1};
    reader->ignores = is_of_other_rank;
    reader->context = origins;
    reader_start(reader, NULL);
    reader_read(reader);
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

/* The error is empty if the cause has been said. */
static bool export_trace(struct export_job *job, const char *path, struct error *error)
{
    struct trace *trace = trace_open_any(path, error);
    struct origins origins;
    struct reader reader;

    if (!trace)
        return false;
    origins_read(&origins, trace, job->options->ranks);
    roster_add_trace(&job->staging.folder.roster, trace, &origins);

    bool is_sound =
        !origins.wanted || question_start(&reader, trace, &job->options->question, error);

    if (is_sound && origins.wanted) {
        is_sound = (job->sink || open_sink(job, &origins, error)) &&
                   (read_events(job, &reader, &origins) || fail(error, "%s", ""));
        reader_free(&reader);
        is_sound = is_sound &&
                   ((job->format->is_tables && !job->sink->has_failed) || close_sink(job, error));
    }
    origins_free(&origins);
    trace_close(trace);
    return is_sound;
}

static bool export_all(struct export_job *job, struct error *error)
{
    struct file_uses traces = {0};
    struct error ignored;
    bool is_sound = true;

    for (size_t i = 0; is_sound && i < job->input_count; i++) {
        file_uses_read(job->staging.uses, job->inputs[i], "an input");
        is_sound = file_uses_read(&traces, job->inputs[i], "an input") ||
                   fail(error, "%s is given twice, and would be counted twice", job->inputs[i]);
    }
    file_uses_free(&traces);
    catch_endings();
    progress_begin("export");
    for (size_t i = 0; is_sound && !ending_signal && i < job->input_count; i++) {
        progress_enter_part(i, job->input_count);
        is_sound = export_trace(job, job->inputs[i], error);
    }
    is_sound = close_sink(job, is_sound ? error : &ignored) && is_sound;
    progress_end();
    if (ending_signal)
        return fail(error, "interrupted; nothing was written");
    return is_sound && (job->traces ||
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
    struct export_options *options = given;
    static const char *const usual[] = {DEFAULT_TRACE};
    struct export_job job = {
        .options = options,
        .inputs = options->question.invocation.operand_count
                      ? (const char *const *)options->question.invocation.operands
                      : usual,
        .input_count = max_u64((size_t)options->question.invocation.operand_count, 1),
        .staging.uses = options->question.invocation.files,
    };
    glob_t ranks = {0};
    size_t found = job_find_traces(&options->question.invocation, &ranks);

    if (found) {
        job.inputs = (const char *const *)ranks.gl_pathv;
        job.input_count = found;
    }

    struct error error;
    bool is_written = check_one_job(options->question.invocation.operands,
                                    (size_t)options->question.invocation.operand_count,
                                    "export each job by itself", &error) &&
                      choose_format(&job, &error) && name_output(&job, &error) &&
                      export_all(&job, &error);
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
