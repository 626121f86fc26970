// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/summary.h"

#include "tool/analysis/stat/command_summary.h"
#include "tool/analysis/stat/device_summary.h"
#include "tool/analysis/stat/foreign_summary.h"
#include "tool/analysis/stat/message_summary.h"
#include "tool/output/json.h"
#include "tool/output/table.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

/* What is derived from a kernel's totals. */
struct kernel_figures {
    uint64_t mean, median, p99, unfinished;
    double share;
};

static uint64_t total_device_ns(const struct statistics *statistics)
{
    uint64_t total = 0;

    map_for_each (slot, &statistics->kernels)
        total += ((const struct kernel_statistics *)slot->value)->device_ns.total;
    return total;
}

static struct kernel_figures figures_of(struct kernel_statistics *kernel, uint64_t all_ns)
{
    struct distribution *times = &kernel->device_ns;

    return (struct kernel_figures){
        .mean = times->total / max_u64(times->count, 1),
        .median = distribution_percentile(times, 50),
        .p99 = distribution_percentile(times, 99),
        .unfinished = kernel->launches - min_u64(kernel->finished, kernel->launches),
        .share = (double)times->total / (double)max_u64(all_ns, 1),
    };
}

static const char *direction_name(enum direction direction)
{
    return name_of_value(style_of("direction")->names, NULL, direction);
}

static uint64_t bytes_per_second(const struct transfer_statistics *transfers)
{
    double rate = (double)transfers->timed_bytes * 1e9 / (double)max_u64(transfers->device_ns, 1);

    return transfers->device_ns && rate < 0x1p63 ? (uint64_t)rate : 0;
}

static void add_time(struct table_text *table, uint64_t ns, bool known)
{
    if (known)
        text_add_duration(table_cell(table), ns);
    else
        text_add(table_cell(table), "-");
}

static void print_kernels(struct printer *printer, const struct statistics *statistics)
{
    struct kernel_statistics **kernels = statistics_kernels(statistics);
    uint64_t all_ns = total_device_ns(statistics);
    const char *headings[11] = {"kernel", "launches", "total", "mean", "median", "p99", "share"};
    size_t columns = 7;
    bool troubled = false, sampled = false, any_ended = false, any_timed = false;
    struct table_text table;

    for (size_t i = 0; i < statistics->kernels.count; i++) {
        const struct kernel_statistics *kernel = kernels[i];

        troubled |= kernel->finished < kernel->launches || kernel->failed;
        sampled |= all_ns && kernel->device_ns.count + kernel->failed < kernel->finished;
        any_ended |= kernel->finished > kernel->failed;
        any_timed |= kernel->device_ns.count != 0;
    }
    if (any_ended && !any_timed)
        text_add(&printer->text, "there are no device times: they were not asked for, or the "
                                 "runtime's clock does not run\n");
    if (sampled)
        headings[columns++] = "timed";
    if (troubled) {
        headings[columns++] = "unfinished";
        headings[columns++] = "failed";
    }
    table_start(&table, headings);
    for (size_t i = 0; i < statistics->kernels.count; i++) {
        struct kernel_figures figures = figures_of(kernels[i], all_ns);
        bool timed = kernels[i]->device_ns.count != 0;

        text_add_name(table_cell(&table), kernels[i]->name);
        text_add_unsigned(table_cell(&table), kernels[i]->launches);
        add_time(&table, kernels[i]->device_ns.total, timed);
        add_time(&table, figures.mean, timed);
        add_time(&table, figures.median, timed);
        add_time(&table, figures.p99, timed);
        if (all_ns)
            text_printf(table_cell(&table), "%.1f%%", 100 * figures.share);
        else
            text_add(table_cell(&table), "-");
        if (sampled)
            text_add_unsigned(table_cell(&table), kernels[i]->device_ns.count);
        if (troubled) {
            text_add_unsigned(table_cell(&table), figures.unfinished);
            text_add_unsigned(table_cell(&table), kernels[i]->failed);
        }
    }
    table_print(&table, printer);
    free(kernels);
}

static void print_transfers(struct printer *printer, const struct statistics *statistics)
{
    struct table_text table;

    table_start(&table, (const char *[]){"transfer", "count", "bytes", "total", "rate", NULL});
    for (enum direction direction = 0; direction < DIRECTION_COUNT; direction++) {
        const struct transfer_statistics *transfers = &statistics->transfers[direction];

        if (!transfers->count)
            continue;
        text_add(table_cell(&table), direction_name(direction));
        text_add_unsigned(table_cell(&table), transfers->count);
        text_add_size(table_cell(&table), transfers->bytes);
        add_time(&table, transfers->device_ns, transfers->device_ns);

        struct text *rate = table_cell(&table);

        if (transfers->device_ns)
            text_add_size(rate, bytes_per_second(transfers));
        text_add(rate, transfers->device_ns ? "/s" : "-");
    }
    table_print(&table, printer);
}

static void print_calls(struct printer *printer, const struct statistics *statistics)
{
    struct call_statistics **calls = statistics_calls(statistics);
    bool unfinished = false;
    struct table_text table;

    for (size_t i = 0; i < statistics->calls.count; i++)
        unfinished |= calls[i]->unfinished != 0;
    table_start(&table, (const char *[]){"call", "count", "errors", "total", "mean",
                                         unfinished ? "unfinished" : NULL, NULL});
    for (size_t i = 0; i < statistics->calls.count; i++) {
        uint64_t finished = calls[i]->count - calls[i]->unfinished;

        text_add(table_cell(&table), calls[i]->name);
        text_add_unsigned(table_cell(&table), calls[i]->count);
        text_add_unsigned(table_cell(&table), calls[i]->errors);
        add_time(&table, calls[i]->host_ns, finished);
        add_time(&table, calls[i]->host_ns / max_u64(finished, 1), finished);
        if (unfinished)
            text_add_unsigned(table_cell(&table), calls[i]->unfinished);
    }
    table_print(&table, printer);
    free(calls);
}

void summary_print_host(struct printer *printer, const struct statistics *statistics)
{
    print_transfers(printer, statistics);
    print_calls(printer, statistics);
}

void summary_print_totals(struct text *out, uint64_t events, uint64_t lost)
{
    text_printf(out, "%" PRIu64 " event%s, %" PRIu64 " lost%s\n", events, plural(events), lost,
                lost ? ": the figures above cover only those that were kept" : "");
}

void summary_print_commands(struct printer *printer, const struct statistics *statistics,
                            const struct catalog *catalog, bool with_histograms)
{
    command_summary_print(printer, &statistics->commands, with_histograms);
    if (!statistics->commands.rows.count)
        text_add(&printer->text, "no commands: no launch, transfer or marker of OpenCL or CUDA, "
                                 "and none that a library reports\n");
    summary_print_totals(&printer->text, catalog->events, catalog->lost);
}

void summary_print(struct printer *printer, const struct statistics *statistics,
                   const struct catalog *catalog)
{
    print_kernels(printer, statistics);
    device_summary_print(printer, &statistics->devices);
    summary_print_host(printer, statistics);
    command_summary_print(printer, &statistics->commands, false);
    message_summary_print(printer, &statistics->messages);
    foreign_summary_print(printer, &statistics->foreign);
    summary_print_totals(&printer->text, catalog->events, catalog->lost);
}

static void add_kernels(struct text *out, const struct statistics *statistics)
{
    struct kernel_statistics **kernels = statistics_kernels(statistics);
    uint64_t all_ns = total_device_ns(statistics);

    json_open(out, "kernels", '[');
    for (size_t i = 0; i < statistics->kernels.count; i++) {
        struct kernel_figures figures = figures_of(kernels[i], all_ns);

        json_open(out, NULL, '{');
        json_string(out, "name", kernels[i]->name);
        json_unsigned(out, "launches", kernels[i]->launches);
        json_unsigned(out, "device_ns", kernels[i]->device_ns.total);
        json_unsigned(out, "timed", kernels[i]->device_ns.count);
        json_unsigned(out, "mean_ns", figures.mean);
        json_unsigned(out, "median_ns", figures.median);
        json_unsigned(out, "p99_ns", figures.p99);
        json_real(out, "share", figures.share);
        json_unsigned(out, "unfinished", figures.unfinished);
        json_unsigned(out, "failed", kernels[i]->failed);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    free(kernels);
}

static void add_calls(struct text *out, const struct statistics *statistics)
{
    struct call_statistics **calls = statistics_calls(statistics);

    json_open(out, "calls", '[');
    for (size_t i = 0; i < statistics->calls.count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "name", calls[i]->name);
        json_unsigned(out, "count", calls[i]->count);
        json_unsigned(out, "errors", calls[i]->errors);
        json_unsigned(out, "host_ns", calls[i]->host_ns);
        json_unsigned(out, "unfinished", calls[i]->unfinished);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    free(calls);
}

static void add_transfers(struct text *out, const struct statistics *statistics)
{
    json_open(out, "transfers", '[');
    for (enum direction direction = 0; direction < DIRECTION_COUNT; direction++) {
        const struct transfer_statistics *transfers = &statistics->transfers[direction];

        if (!transfers->count)
            continue;
        json_open(out, NULL, '{');
        json_string(out, "direction", direction_name(direction));
        json_unsigned(out, "count", transfers->count);
        json_unsigned(out, "bytes", transfers->bytes);
        json_unsigned(out, "device_ns", transfers->device_ns);
        json_unsigned(out, "bytes_per_second", bytes_per_second(transfers));
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}

void summary_add_host_json(struct text *out, const struct statistics *statistics)
{
    add_calls(out, statistics);
    add_transfers(out, statistics);
}

void summary_add_json(struct text *out, const struct statistics *statistics,
                      const struct catalog *catalog, bool with_commands)
{
    json_unsigned(out, "events", catalog->events);
    json_unsigned(out, "lost", catalog->lost);
    add_kernels(out, statistics);
    summary_add_host_json(out, statistics);
    device_summary_add_json(out, &statistics->devices, catalog);
    message_summary_add_json(out, &statistics->messages);
    foreign_summary_add_json(out, &statistics->foreign);
    if (with_commands || statistics->commands.rows.count)
        command_summary_add_json(out, &statistics->commands);
}
