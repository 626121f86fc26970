// SPDX-License-Identifier: MIT
#include "tool/analysis/export/flatten.h"
#include "tool/analysis/export/formats.h"
#include "tool/analysis/job_traces.h"
#include "tool/analysis/scope_options.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/output/file_names.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "tool/run/job.h"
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

struct job {
    const struct request *request;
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

static bool choose_format(struct job *job, struct error *error)
{
    const char *name = job->request->format, *path = job->request->output;
    size_t length = path ? strlen(path) : 0;
    bool says_gzip = has_extension(path, length, "gz");

    job->staging.gzip = job->request->gzip || says_gzip;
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

static bool writes_folder(const struct job *job)
{
    return !job->format->open || (job->input_count > 1 && !job->format->is_tables);
}

static bool name_output(struct job *job, struct error *error)
{
    const char *path = job->request->output;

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

static bool open_sink(struct job *job, const struct origins *origins, struct error *error)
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

static bool close_sink(struct job *job, struct error *error)
{
    struct sink *sink = job->sink;
    struct error cause;

    job->sink = NULL;
    return !sink || sink->methods->close(sink, &cause) ||
           fail(error, "cannot write %s: %.900s", output_title(job->output), cause.message);
}

/* Says why the export is empty, if it is. False if the selection names what is not there. */
static bool diagnose(const struct job *job, struct trace *trace, const struct flattener *flattener)
{
    const struct request *request = job->request;
    const struct catalog *catalog = &flattener->catalog;

    if (request_has_place(request)) {
        diagnose_place(&flattener->place, request, trace, catalog->events);
        if (!catalog->events)
            return true;
    }
    if (!trace_is_recording(trace))
        return diagnose_mixture(trace->path, &flattener->filter);
    diagnose_emptiness(catalog, "the recorded program");
    return diagnose_selection(catalog, &request->settings, flattener->filter.launches_passed);
}

static bool read_events(struct job *job, struct trace *trace, const struct origins *origins,
                        const struct place *place)
{
    struct flattener *flattener = xzalloc(sizeof *flattener);
    bool is_sound = true;

    flattener_start(flattener, job->sink,
                    (struct source){trace, origins, .is_one_of_many = job->input_count > 1}, place,
                    &job->request->settings, job->request->messages);
    if (trace->has_recording && place->from)
        trace_seek(trace, 0);
    for (const struct event *event; !ending_signal && !job->sink->has_failed &&
                                    (event = trace_next(trace)) &&
                                    (trace->has_recording || event->time <= place->to);)
        flattener_feed(flattener, event);
    trace_settle(trace);
    flattener_finish(flattener);
    job->traces++;
    job->events += flattener->catalog.events;
    job->lost += flattener->catalog.lost;
    if (trace->problem.message[0]) {
        say("%s; the events that are whole were read", trace->problem.message);
        job->has_damage = true;
    } else if (job->input_count == 1 && !ending_signal && !job->sink->has_failed) {
        is_sound = diagnose(job, trace, flattener);
    }
    flattener_free(flattener);
    free(flattener);
    return is_sound;
}

/* The error is empty if the cause has been said. */
static bool export_trace(struct job *job, const char *path, struct error *error)
{
    struct trace *trace = trace_open_any(path, error);
    struct origins origins;
    struct place place;

    if (!trace)
        return false;
    origins_read(&origins, trace, job->request->ranks);
    roster_add_trace(&job->staging.folder.roster, trace, &origins);

    bool is_sound =
        !origins.wanted ||
        (check_events_against(&job->request->settings, trace, error) &&
         place_from_request(&place, job->request, trace, error) &&
         (job->sink || open_sink(job, &origins, error)) &&
         (read_events(job, trace, &origins, &place) || fail(error, "%s", "")) &&
         ((job->format->is_tables && !job->sink->has_failed) || close_sink(job, error)));

    origins_free(&origins);
    trace_close(trace);
    return is_sound;
}

static bool export_all(struct job *job, struct error *error)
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
                        fail(error, "--rank %s: no trace is of such a rank", job->request->ranks));
}

static bool report(const struct job *job, uint64_t bytes)
{
    const struct export_format *format = job->format;
    const char *name = writes_folder(job) ? job->output : job->staging.files->name;
    struct text out = {0};

    if (job->request->json) {
        json_open(&out, NULL, '{');
        json_string(&out, "file", name);
        json_string(&out, "format", format->name);
        json_unsigned(&out, "version", EXPORT_VERSION);
        json_unsigned(&out, "files", job->staging.count);
        json_unsigned(&out, "bytes", bytes);
        json_unsigned(&out, "events", job->events);
        json_unsigned(&out, "lost", job->lost);
        text_add(&out, "}\n");
    } else if (!job->request->quiet) {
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
    if (job->request->json)
        return print_beside(name, &out);
    text_free(&out);
    return true;
}

static int run(struct request *request)
{
    static const char *const usual[] = {DEFAULT_TRACE};
    struct job job = {
        .request = request,
        .inputs = request->operand_count ? (const char *const *)request->operands : usual,
        .input_count = max_u64((size_t)request->operand_count, 1),
        .staging.uses = request->files,
    };
    glob_t ranks = {0};
    size_t found = job_find_traces(request, &ranks);

    if (found) {
        job.inputs = (const char *const *)ranks.gl_pathv;
        job.input_count = found;
    }

    struct error error;
    bool is_written = check_one_job(request->operands, (size_t)request->operand_count,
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
    .bit = FOR_EXPORT,
    .run = run,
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
