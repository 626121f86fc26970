// SPDX-License-Identifier: MIT
/*
 * flyrec stat over several traces, such as the ranks of one job: how each kernel's time spreads
 * across them, and which rank is the straggler.
 */
#include "shared/settings/ranks.h"
#include "tool/analysis/account/account.h"
#include "tool/analysis/stat/statistics.h"
#include "tool/analysis/stat/straggler.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/progress.h"

#include <inttypes.h>
#include <stdlib.h>

struct job_kernel {
    char *name;
    uint64_t launches, device_ns, unfinished, failed;
    struct distribution totals; /* of device time, one for each rank that launched it */
    uint64_t least, most;
    size_t slowest; /* an index into `ranks` */
};

struct job {
    struct job_rank *ranks;
    size_t rank_count;
    struct string_map kernels;
    struct host_statistics host;
    uint64_t events, lost;
};

static void add_kernel(struct job *job, const struct kernel_statistics *from)
{
    uint64_t ns = from->device_ns.total;
    struct job_kernel *kernel = string_map_get(&job->kernels, from->name);

    if (!kernel) {
        string_map_set(&job->kernels, from->name, kernel = xzalloc(sizeof *kernel));
        kernel->name = xstrdup(from->name);
    }
    if (!kernel->totals.count || ns < kernel->least)
        kernel->least = ns;
    if (!kernel->totals.count || ns > kernel->most) {
        kernel->most = ns;
        kernel->slowest = job->rank_count;
    }
    kernel->launches += from->launches;
    kernel->device_ns += ns;
    kernel->failed += from->failed;
    kernel->unfinished += from->launches - min_u64(from->finished, from->launches);
    distribution_add(&kernel->totals, ns);
}

static void job_add(struct job *job, const char *path, const struct reader *reader,
                    const struct summary *summary, const struct time_account *account)
{
    const struct metadata *metadata = &reader->trace->metadata;
    const char *host = metadata_text(metadata, META_HOST);
    struct job_rank rank = {.path = xstrdup(path),
                            .host = xstrdup(host ? host : ""),
                            .rank = metadata_has(metadata, META_RANK)
                                        ? (int64_t)metadata_number(metadata, META_RANK)
                                        : -1,
                            .time = account->totals,
                            .lost = reader->catalog.lost};

    string_map_for_each (entry, &summary->kernels) {
        const struct kernel_statistics *kernel = entry->value;

        add_kernel(job, kernel);
        rank.launches += kernel->launches;
        rank.device_ns += kernel->device_ns.total + kernel->chains.device_ns;
    }
    if (rank.launches && metadata_has(metadata, META_START_REALTIME_NS))
        rank.mean_launch_ns = (uint64_t)(summary->sum_of_launch_times / rank.launches) +
                              metadata_number(metadata, META_START_REALTIME_NS) -
                              metadata_number(metadata, META_START_NS);
    *APPEND(job->ranks, job->rank_count) = rank;
    host_merge(&job->host, &summary->host);
    job->events += reader->catalog.events;
    job->lost += reader->catalog.lost;
}

static int compare_kernels(const void *first, const void *second)
{
    const struct job_kernel *a = *(void *const *)first, *b = *(void *const *)second;

    return a->device_ns != b->device_ns ? (a->device_ns < b->device_ns ? 1 : -1)
                                        : strcmp(a->name, b->name);
}

static void free_kernel(void *data)
{
    struct job_kernel *kernel = data;

    distribution_free(&kernel->totals);
    free(kernel->name);
    free(kernel);
}

static void print_kernels(struct printer *printer, const struct job *job,
                          struct job_kernel **kernels)
{
    struct table_text table;

    table_start(&table, (const char *[]){"kernel", "ranks", "launches", "total", "least", "median",
                                         "most", "most/median", "slowest", NULL});
    for (size_t i = 0; i < job->kernels.count; i++) {
        struct job_kernel *kernel = kernels[i];
        uint64_t median = distribution_percentile(&kernel->totals, 50);

        text_add_kernel(table_cell(&table), kernel->name);
        text_add_unsigned(table_cell(&table), kernel->totals.count);
        text_add_unsigned(table_cell(&table), kernel->launches);
        text_add_duration(table_cell(&table), kernel->device_ns);
        text_add_duration(table_cell(&table), kernel->least);
        text_add_duration(table_cell(&table), median);
        text_add_duration(table_cell(&table), kernel->most);
        if (median)
            text_printf(table_cell(&table), "%.2f", (double)kernel->most / (double)median);
        else
            text_add(table_cell(&table), "-");
        rank_add_name(table_cell(&table), &job->ranks[kernel->slowest]);
    }
    table_print(&table, printer);
    for (size_t i = 0; i < job->kernels.count; i++) {
        if (!kernels[i]->unfinished && !kernels[i]->failed)
            continue;
        text_add_kernel(&printer->text, kernels[i]->name);
        text_printf(&printer->text, ": %" PRIu64 " unfinished, %" PRIu64 " failed\n",
                    kernels[i]->unfinished, kernels[i]->failed);
    }
}

static struct time_totals mean_time(const struct job *job)
{
    struct time_totals mean = {0};

    for (size_t i = 0; i < job->rank_count; i++)
        time_totals_add(&mean, &job->ranks[i].time);
    time_totals_divide(&mean, job->rank_count);
    return mean;
}

static void print_time(struct text *out, const struct job *job)
{
    struct time_totals mean = mean_time(job);
    const struct job_rank *idlest = job->ranks;

    if (!mean.busy_ns && !mean.unknown_ns)
        return;
    time_totals_print(out, &mean);
    text_printf(out, "; the mean of %zu\n", job->rank_count);
    for (const struct job_rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++)
        idlest = rank->time.idle_ns > idlest->time.idle_ns ? rank : idlest;
    if (idlest->time.idle_ns) {
        text_add(out, "  idle longest: ");
        rank_add_name(out, idlest);
        text_add(out, ", for ");
        text_add_duration(out, idlest->time.idle_ns);
        text_add(out, "; flyrec stat ");
        text_add_shown_word(out, idlest->path);
        text_add(out, " says why\n");
    }
    text_add_char(out, '\n');
}

static void print_straggler(struct text *out, const struct job *job)
{
    struct straggler straggler = straggler_among(job->ranks, job->rank_count);

    if (!ranks_are_of_one_job(job->ranks, job->rank_count)) {
        text_printf(out, "%zu traces are added up; they are not the ranks of a job\n",
                    job->rank_count);
        return;
    }
    if (!straggler.rank) {
        text_printf(out,
                    "no straggler among %zu: none is a fifth slower than the others, or late\n",
                    job->rank_count);
        return;
    }
    text_add(out, "straggler: ");
    straggler_add_text(out, &straggler);
    text_add_char(out, '\n');
}

static void add_identity(struct text *out, const struct job_rank *rank)
{
    if (rank->rank >= 0)
        json_signed(out, "rank", rank->rank);
    else
        json_string(out, "rank", NULL);
    json_string(out, "host", rank->host);
    json_string(out, "file", rank->path);
}

static void add_kernels(struct text *out, const struct job *job, struct job_kernel **kernels)
{
    json_open(out, "kernels", '[');
    for (size_t i = 0; i < job->kernels.count; i++) {
        struct job_kernel *kernel = kernels[i];

        json_open(out, NULL, '{');
        json_kernel(out, "name", kernel->name);
        json_unsigned(out, "launches", kernel->launches);
        json_unsigned(out, "device_ns", kernel->device_ns);
        json_unsigned(out, "unfinished", kernel->unfinished);
        json_unsigned(out, "failed", kernel->failed);
        json_unsigned(out, "ranks", kernel->totals.count);
        json_unsigned(out, "least_rank_ns", kernel->least);
        json_unsigned(out, "median_rank_ns", distribution_percentile(&kernel->totals, 50));
        json_unsigned(out, "most_rank_ns", kernel->most);
        json_open(out, "slowest", '{');
        add_identity(out, &job->ranks[kernel->slowest]);
        text_add(out, "}}");
    }
    text_add_char(out, ']');
}

static void add_json(struct text *out, const struct job *job, struct job_kernel **kernels)
{
    struct straggler straggler = straggler_among(job->ranks, job->rank_count);
    struct time_totals mean = mean_time(job);

    json_open(out, NULL, '{');
    time_totals_add_json(out, &mean);
    json_unsigned(out, "events", job->events);
    json_unsigned(out, "lost", job->lost);
    add_kernels(out, job, kernels);
    host_add_json(out, &job->host);
    json_open(out, "ranks", '[');
    for (const struct job_rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        json_open(out, NULL, '{');
        add_identity(out, rank);
        json_unsigned(out, "launches", rank->launches);
        json_unsigned(out, "device_ns", rank->device_ns);
        json_unsigned(out, "lost", rank->lost);
        time_totals_add_json(out, &rank->time);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    if (!straggler.rank) {
        json_string(out, "straggler", NULL);
    } else {
        json_open(out, "straggler", '{');
        add_identity(out, straggler.rank);
        json_string(out, "by", straggler.is_late ? "launch_time" : "device_time");
        json_unsigned(out, "excess_ns", straggler.excess_ns);
        text_add_char(out, '}');
    }
    text_add(out, "}\n");
}

/* Returns false, having said why, if the trace is damaged. Its readable part still counts. */
static bool add_rank(struct job *job, const char *path, const struct stat_options *options)
{
    struct error error;
    struct reader reader;
    struct trace *trace = trace_open_timed(path, &error);
    bool sound = trace && question_start(&reader, trace, &options->question, &error);

    if (!sound) {
        say("%s", error.message);
    } else {
        if (ranks_have(options->ranks, metadata_next(&trace->metadata, META_RANK, NULL))) {
            struct time_account *account = reader_add(&reader, &account_analysis);
            const struct summary *summary = reader_add(&reader, &summary_analysis);

            account->may_stop = true;
            reader_start(&reader, NULL);
            reader_read(&reader);
            job_add(job, path, &reader, summary, account);
            sound = !(reader.lacks & LACKS_DAMAGED_PART) ||
                    question_diagnose(&reader, &options->question);
        }
        reader_free(&reader);
    }
    if (trace)
        trace_close(trace);
    return sound;
}

static bool print_job(const struct invocation *invocation, const struct job *job)
{
    struct job_kernel **kernels = string_map_sorted_values(&job->kernels, compare_kernels);
    struct screen screen;

    screen_open(&screen, invocation);
    if (invocation->json) {
        add_json(&screen.printer.text, job, kernels);
    } else {
        print_time(&screen.printer.text, job);
        printer_wrap(&screen.printer, 0);
        host_print(&screen.printer, &job->host);
        print_kernels(&screen.printer, job, kernels);
        print_straggler(&screen.printer.text, job);
        summary_print_totals(&screen.printer.text, job->events, job->lost);
    }
    free(kernels);
    return screen_close(&screen);
}

static void job_free(struct job *job)
{
    for (size_t i = 0; i < job->rank_count; i++) {
        free(job->ranks[i].path);
        free(job->ranks[i].host);
    }
    free(job->ranks);
    string_map_free(&job->kernels, free_kernel);
    host_free(&job->host);
}

/* A rank that cannot be read is reported, and does not hide the others. */
int stat_job(const struct stat_options *options, char *const *paths, size_t count)
{
    struct job job = {0};
    bool sound = true;

    if (options->commands || options->histogram || options->by || options->folded ||
        options->question.parse_file || options->question.elf_file) {
        say("--commands, --by, --folded, --parse-file and --elf-file take one trace; flyrec merge "
            "makes one");
        return EXIT_BAD_INPUT;
    }
    progress_begin("reading");
    for (size_t i = 0; i < count; i++) {
        progress_enter_part(i, count);
        progress_report(0, 1);
        sound &= add_rank(&job, paths[i], options);
    }
    progress_end();
    if (!job.rank_count && sound)
        say("none of the traces is of --rank %s", options->ranks);
    sound &= job.rank_count && print_job(&options->question.invocation, &job);
    job_free(&job);
    return sound ? 0 : EXIT_BAD_INPUT;
}
