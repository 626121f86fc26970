// SPDX-License-Identifier: MIT
/* The summary of one trace: its kernels, and the order of all its sections. */
#include "tool/analysis/stat/statistics.h"
#include "tool/format/retention.h"
#include "tool/output/json.h"
#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

static struct kernel_statistics *kernel_named(struct summary *summary, const char *name)
{
    struct kernel_statistics *kernel = string_map_get(&summary->kernels, name);

    if (!kernel) {
        string_map_set(&summary->kernels, name,
                       kernel = xzalloc(sizeof *kernel + strlen(name) + 1));
        memcpy(kernel->name, name, strlen(name) + 1);
    }
    return kernel;
}

static void add_end(struct kernel_statistics *kernel, const struct complete_event *end,
                    bool has_own_time)
{
    kernel->finished++;
    kernel->failed += end->status != 0;
    if (end->timed && has_own_time)
        distribution_add(&kernel->device_ns, end->device_ns);
}

static bool add_message(struct summary *summary, const struct event *event)
{
    struct message message;

    if (!message_open(&message, event))
        return false;
    message_statistics_add(&summary->messages, &message);
    message_close(&message);
    return true;
}

static void add_operation(void *state, struct reader *reader, const struct operation *operation)
{
    struct summary *summary = state;
    struct complete_event end = operation_end(operation);
    struct launch_event launch;

    if (operation->is_gap || commands_add_offload(&summary->commands, operation) ||
        add_message(summary, &operation->parts->event))
        return;
    if (summary->all_commands)
        commands_add_call(&summary->commands, operation);
    if (operation->entry)
        host_add_call(&summary->host, operation);
    if (!operation->command) {
        const struct kernel_signature *signature =
            catalog_signature(&reader->catalog, end.signature);

        if (signature)
            add_end(kernel_named(summary, signature->name), &end, true);
    }
    for (const struct part *part = operation->parts; part && operation_was_queued(operation);
         part = part->next) {
        if (event_is(&part->event, &transfer_schema))
            host_add_transfer(&summary->host, &part->event, &end);
        if (!event_is(&part->event, &launch_schema))
            continue;
        event_decode(&part->event, &launch);
        if (!filter_passes_launch(&reader->filter, &launch))
            continue;

        struct kernel_statistics *kernel = kernel_named(summary, span_string(launch.kernel));

        kernel->launches++;
        summary->sum_of_launch_times += part->event.time;
        /* The end of an unwatched launch is never recorded, so it counts as finished. */
        kernel->finished += (launch.flags & COMMAND_UNWATCHED) != 0;
        if (operation->complete)
            add_end(kernel, &end, !(launch.flags & COMMAND_IN_BATCH));
    }
}

static void add_standalone(void *state, struct reader *reader, const struct event *event)
{
    struct summary *summary = state;

    if (event_is_foreign(event))
        foreign_count_event(&summary->foreign, event);
    else if (format_is_device_point(event->format))
        devices_add_point(&summary->devices, &reader->catalog, event);
    else
        add_message(summary, event);
}

static int compare_kernels(const void *first, const void *second)
{
    const struct kernel_statistics *a = *(void *const *)first, *b = *(void *const *)second;
    uint64_t a_ns = a->device_ns.total, b_ns = b->device_ns.total;

    return a_ns != b_ns ? (a_ns < b_ns ? 1 : -1) : strcmp(a->name, b->name);
}

static uint64_t total_device_ns(const struct summary *summary)
{
    uint64_t total = 0;

    string_map_for_each (entry, &summary->kernels)
        total += ((const struct kernel_statistics *)entry->value)->device_ns.total;
    return total;
}

static uint64_t unfinished_of(const struct kernel_statistics *kernel)
{
    return kernel->launches - min_u64(kernel->finished, kernel->launches);
}

static void print_kernels(struct printer *printer, const struct summary *summary)
{
    struct kernel_statistics **kernels =
        string_map_sorted_values(&summary->kernels, compare_kernels);
    uint64_t all_ns = total_device_ns(summary);
    const char *headings[11] = {"kernel", "launches", "total", "mean", "median", "p99", "share"};
    size_t columns = 7;
    bool troubled = false, sampled = false, any_ended = false, any_timed = false;
    struct table_text table;

    for (size_t i = 0; i < summary->kernels.count; i++) {
        const struct kernel_statistics *kernel = kernels[i];

        troubled |= unfinished_of(kernel) || kernel->failed;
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
    for (size_t i = 0; i < summary->kernels.count; i++) {
        struct distribution *times = &kernels[i]->device_ns;

        text_add_name(table_cell(&table), kernels[i]->name);
        text_add_unsigned(table_cell(&table), kernels[i]->launches);
        add_time_cell(&table, times->total, times->count);
        add_time_cell(&table, mean_of(times), times->count);
        add_time_cell(&table, distribution_percentile(times, 50), times->count);
        add_time_cell(&table, distribution_percentile(times, 99), times->count);
        if (all_ns)
            text_printf(table_cell(&table), "%.1f%%",
                        100 * ((double)times->total / (double)all_ns));
        else
            text_add(table_cell(&table), "-");
        if (sampled)
            text_add_unsigned(table_cell(&table), times->count);
        if (troubled) {
            text_add_unsigned(table_cell(&table), unfinished_of(kernels[i]));
            text_add_unsigned(table_cell(&table), kernels[i]->failed);
        }
    }
    table_print(&table, printer);
    free(kernels);
}

void summary_print_totals(struct text *out, uint64_t events, uint64_t lost)
{
    text_printf(out, "%" PRIu64 " event%s, %" PRIu64 " lost%s\n", events, plural(events), lost,
                lost ? ": the figures above cover only those that were kept" : "");
}

static void print(void *state, struct reader *reader, struct printer *printer)
{
    const struct summary *summary = state;

    if (reader->trace)
        retention_print_heading(printer, &reader->trace->metadata);
    if (!summary->all_commands) {
        print_kernels(printer, summary);
        devices_print(printer, &summary->devices);
        host_print(printer, &summary->host);
        commands_print(printer, &summary->commands, false);
        messages_print(printer, &summary->messages);
        foreign_print_counts(printer, &summary->foreign);
    } else {
        commands_print(printer, &summary->commands, summary->with_histograms);
    }
    if (summary->all_commands && !summary->commands.rows.count)
        text_add(&printer->text, "no commands: no launch, transfer or marker of OpenCL or CUDA, "
                                 "and none that a library reports\n");
    summary_print_totals(&printer->text, reader->catalog.events, reader->catalog.lost);
}

static void add_kernels(struct text *out, const struct summary *summary)
{
    struct kernel_statistics **kernels =
        string_map_sorted_values(&summary->kernels, compare_kernels);
    uint64_t all_ns = total_device_ns(summary);

    json_open(out, "kernels", '[');
    for (size_t i = 0; i < summary->kernels.count; i++) {
        struct distribution *times = &kernels[i]->device_ns;

        json_open(out, NULL, '{');
        json_string(out, "name", kernels[i]->name);
        json_unsigned(out, "launches", kernels[i]->launches);
        json_unsigned(out, "device_ns", times->total);
        json_unsigned(out, "timed", times->count);
        json_unsigned(out, "mean_ns", mean_of(times));
        json_unsigned(out, "median_ns", distribution_percentile(times, 50));
        json_unsigned(out, "p99_ns", distribution_percentile(times, 99));
        json_real(out, "share", (double)times->total / (double)max_u64(all_ns, 1));
        json_unsigned(out, "unfinished", unfinished_of(kernels[i]));
        json_unsigned(out, "failed", kernels[i]->failed);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    free(kernels);
}

static void add_json(void *state, struct reader *reader, struct text *out)
{
    const struct summary *summary = state;

    json_unsigned(out, "events", reader->catalog.events);
    json_unsigned(out, "lost", reader->catalog.lost);
    add_kernels(out, summary);
    host_add_json(out, &summary->host);
    devices_add_json(out, &summary->devices, &reader->catalog);
    messages_add_json(out, &summary->messages);
    foreign_add_json_counts(out, &summary->foreign);
    if (summary->all_commands || summary->commands.rows.count)
        commands_add_json(out, &summary->commands);
}

static void free_kernel(void *data)
{
    struct kernel_statistics *kernel = data;

    distribution_free(&kernel->device_ns);
    free(kernel);
}

static void free_summary(void *state)
{
    struct summary *summary = state;

    string_map_free(&summary->kernels, free_kernel);
    host_free(&summary->host);
    devices_free(&summary->devices);
    commands_free(&summary->commands);
    message_statistics_free(&summary->messages);
    foreign_free_counts(&summary->foreign);
}

const struct analysis summary_analysis = {
    .state_size = sizeof(struct summary),
    .operation = add_operation,
    .standalone = add_standalone,
    .print = print,
    .json = add_json,
    .free = free_summary,
};
