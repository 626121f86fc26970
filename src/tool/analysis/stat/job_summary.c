// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/job_summary.h"

#include "tool/analysis/stat/summary.h"
#include "tool/output/json.h"
#include "tool/output/table.h"

#include <inttypes.h>
#include <stdlib.h>

static void add_name(struct text *out, const struct job_rank *rank)
{
    if (rank->rank >= 0)
        text_printf(out, "rank %" PRId64, rank->rank);
    else
        text_add_name(out, rank->path);
}

static void print_kernels(struct printer *printer, const struct job *job)
{
    struct job_kernel **kernels = job_kernels(job);
    struct table_text table;

    table_start(&table, (const char *[]){"kernel", "ranks", "launches", "total", "least", "median",
                                         "most", "most/median", "slowest", NULL});
    for (size_t i = 0; i < job->kernels.count; i++) {
        struct job_kernel *kernel = kernels[i];
        uint64_t median = distribution_percentile(&kernel->totals, 50);

        text_add_name(table_cell(&table), kernel->name);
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
        add_name(table_cell(&table), &job->ranks[kernel->slowest]);
    }
    table_print(&table, printer);
    for (size_t i = 0; i < job->kernels.count; i++) {
        if (!kernels[i]->unfinished && !kernels[i]->failed)
            continue;
        text_add_name(&printer->text, kernels[i]->name);
        text_printf(&printer->text, ": %" PRIu64 " unfinished, %" PRIu64 " failed\n",
                    kernels[i]->unfinished, kernels[i]->failed);
    }
    free(kernels);
}

static void print_straggler(struct text *out, const struct job *job)
{
    struct straggler straggler = job_straggler(job);

    if (!job_is_of_ranks(job)) {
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
    add_name(out, straggler.rank);
    text_add(out, *straggler.rank->host ? " on " : "");
    text_add_name(out, straggler.rank->host);
    if (straggler.is_late) {
        text_add(out, ": its launches come ");
        text_add_duration(out, straggler.excess_ns);
        text_add(out, " after the others', so its host is slow, or its host's clock is wrong\n");
        return;
    }
    text_add(out, ": its kernels take ");
    text_add_duration(out, straggler.rank->device_ns);
    text_add(out, ", and the others' ");
    text_add_duration(out, straggler.usual_ns);
    text_add_char(out, '\n');
}

void job_summary_print(struct printer *printer, const struct job *job)
{
    summary_print_host(printer, &job->sums);
    print_kernels(printer, job);
    print_straggler(&printer->text, job);
    summary_print_totals(&printer->text, job->events, job->lost);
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

static void add_kernels(struct text *out, const struct job *job)
{
    struct job_kernel **kernels = job_kernels(job);

    json_open(out, "kernels", '[');
    for (size_t i = 0; i < job->kernels.count; i++) {
        struct job_kernel *kernel = kernels[i];

        json_open(out, NULL, '{');
        json_string(out, "name", kernel->name);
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
    free(kernels);
}

void job_summary_add_json(struct text *out, const struct job *job)
{
    struct straggler straggler = job_straggler(job);

    json_unsigned(out, "events", job->events);
    json_unsigned(out, "lost", job->lost);
    add_kernels(out, job);
    summary_add_host_json(out, &job->sums);
    json_open(out, "ranks", '[');
    for (const struct job_rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        json_open(out, NULL, '{');
        add_identity(out, rank);
        json_unsigned(out, "launches", rank->launches);
        json_unsigned(out, "device_ns", rank->device_ns);
        json_unsigned(out, "lost", rank->lost);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    if (!straggler.rank) {
        json_string(out, "straggler", NULL);
        return;
    }
    json_open(out, "straggler", '{');
    add_identity(out, straggler.rank);
    json_string(out, "by", straggler.is_late ? "launch_time" : "device_time");
    json_unsigned(out, "excess_ns", straggler.excess_ns);
    text_add_char(out, '}');
}
