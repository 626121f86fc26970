// SPDX-License-Identifier: MIT
/* Totals for each command of each provider: a table for each provider, and histograms. */
#include "tool/analysis/stat/command_totals.h"

#include "shared/events/commands.h"
#include "tool/analysis/stat/statistics.h"
#include "tool/output/json.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

#define BAR_WIDTH 40
#define BAR_INDENT 27

const char *const measure_names[MEASURE_COUNT] = {"elements", "bytes", "device_ns", "queue_ns",
                                                  "cycles",   "cross", "split",     "unzip",
                                                  "copy",     "retry", "nomap",     "emulate"};

/* One command, from an offload library or from a call of OpenCL or CUDA. */
struct command_sample {
    const char *provider, *name, *kernel;
    uint32_t number;
    bool is_synchronous, has_failed, is_unfinished;
    uint64_t measures[MEASURE_COUNT], latency_ns;
};

static struct command_row *row_of(struct command_statistics *statistics,
                                  const struct command_sample *sample)
{
    struct text *key = &statistics->key;

    key->length = 0;
    text_add_bytes(key, &sample->number, sizeof sample->number);
    text_add_bytes(key, sample->provider, strlen(sample->provider) + 1);
    text_add_bytes(key, sample->name, strlen(sample->name) + 1);
    text_add(key, sample->kernel ? sample->kernel : "");

    struct span bytes = {key->data, key->length};
    struct command_row *row = string_map_get_bytes(&statistics->rows, bytes);

    if (!row) {
        row = xzalloc(sizeof *row);
        row->provider = xstrdup(sample->provider);
        row->name = *sample->name ? xstrdup(sample->name) : xasprintf("%u", sample->number);
        row->kernel = sample->kernel ? xstrdup(sample->kernel) : NULL;
        row->number = sample->number;
        string_map_set_bytes(&statistics->rows, bytes, row);
    }
    return row;
}

static bool has_counted(const struct command_sample *sample, enum measure measure)
{
    return sample->measures[measure] && sample->measures[measure] != FLYREC_ABSENT;
}

static void add_sample(struct command_statistics *statistics, const struct command_sample *sample)
{
    struct command_row *row = row_of(statistics, sample);

    row->count++;
    row->synchronous += sample->is_synchronous;
    row->failed += sample->has_failed;
    row->unfinished += sample->is_unfinished;
    row->split_and_copied +=
        has_counted(sample, MEASURE_SPLIT) && has_counted(sample, MEASURE_COPY);
    row->copied_whole += has_counted(sample, MEASURE_COPY) && !has_counted(sample, MEASURE_SPLIT) &&
                         !has_counted(sample, MEASURE_CROSS);
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        if (sample->measures[i] != FLYREC_ABSENT) {
            row->totals[i].sum += sample->measures[i];
            row->totals[i].count++;
        }
    }
    if (sample->latency_ns != FLYREC_ABSENT) {
        distribution_add(&row->latency_ns, sample->latency_ns);
        row->latency_buckets[sample->latency_ns ? 64 - __builtin_clzll(sample->latency_ns) : 0]++;
    }
}

bool commands_add_offload(struct command_statistics *statistics, const struct operation *operation)
{
    const struct event *event = &operation->parts->event;
    struct offload_end_event end;

    if (event_is(event, &offload_post_schema)) {
        statistics->posts++;
        return true;
    }
    if (!event_is(event, &offload_end_schema))
        return false;
    event_decode(event, &end);
    statistics->polls += end.posted != 0;
    add_sample(statistics, &(struct command_sample){
                               .provider = span_string(end.provider),
                               .name = span_string(end.name),
                               .number = FLYREC_FILTER_COMMAND(end.filter),
                               .is_synchronous = !end.posted,
                               .has_failed = end.status != 0,
                               .measures = {[MEASURE_ELEMENTS] = end.elements,
                                            [MEASURE_BYTES] = end.bytes,
                                            [MEASURE_DEVICE_NS] = end.device_ns,
                                            [MEASURE_QUEUE_NS] = end.queue_ns,
                                            [MEASURE_CYCLES] = end.cycles,
                                            [MEASURE_CROSS] = end.cross,
                                            [MEASURE_SPLIT] = end.split,
                                            [MEASURE_UNZIP] = end.unzip,
                                            [MEASURE_COPY] = end.copy,
                                            [MEASURE_RETRY] = end.retry,
                                            [MEASURE_NOMAP] = end.nomap,
                                            [MEASURE_EMULATE] = end.emulate},
                               .latency_ns = end.latency_ns,
                           });
    return true;
}

/* Fills in what the command's event says. False for a host-side wait, which no device runs. */
static bool describe(struct command_sample *sample, const struct event *event)
{
    struct launch_event launch;
    struct transfer_event transfer;
    struct command_event command;

    if (event_is(event, &launch_schema)) {
        event_decode(event, &launch);
        sample->number = FLYREC_COMMAND_LAUNCH;
        sample->kernel = span_string(launch.kernel);
        sample->measures[MEASURE_ELEMENTS] = work_items_of(launch.global);
        return true;
    }
    if (event_is(event, &transfer_schema)) {
        event_decode(event, &transfer);
        sample->number = kind_of_transfer(transfer.direction);
        sample->measures[MEASURE_ELEMENTS] = sample->measures[MEASURE_BYTES] =
            bytes_of_transfer(transfer.direction, transfer.bytes);
        return true;
    }
    event_decode(event, &command);
    sample->number = kind_of_command(command.kind);
    return command.kind != COMMAND_HOST_WAIT;
}

void commands_add_call(struct command_statistics *statistics, const struct operation *operation)
{
    struct complete_event end = operation_end(operation);
    struct flyrec_performance times = FLYREC_PERFORMANCE_INIT;
    struct command_sample sample = {.provider = COMMAND_PROVIDER,
                                    .is_synchronous = operation->flags & COMMAND_BLOCKING,
                                    .has_failed = end.status != 0,
                                    .is_unfinished =
                                        operation_awaits_end(operation) && !operation->cut_short};

    for (size_t i = 0; i < MEASURE_COUNT; i++)
        sample.measures[i] = FLYREC_ABSENT;
    if (!operation_was_queued(operation) || !describe(&sample, operation->command))
        return;
    /* The latency counts from the call's entry, since the command's own event may come later. */
    if (operation->complete)
        performance_set_times(&times, operation->parts->event.time, &end,
                              operation->complete->time);
    sample.name = command_kind_name(sample.number);
    sample.measures[MEASURE_DEVICE_NS] = times.device_ns;
    sample.measures[MEASURE_QUEUE_NS] = times.queue_ns;
    sample.latency_ns = times.latency_ns;
    add_sample(statistics, &sample);
}

static int compare_rows(const void *first, const void *second)
{
    const struct command_row *a = *(void *const *)first, *b = *(void *const *)second;
    int order = strcmp(a->provider, b->provider);

    order = order ? order : (a->number > b->number) - (a->number < b->number);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->kernel ? a->kernel : "", b->kernel ? b->kernel : "");
}

static void free_row(void *data)
{
    struct command_row *row = data;

    distribution_free(&row->latency_ns);
    free(row->provider);
    free(row->name);
    free(row->kernel);
    free(row);
}

void commands_free(struct command_statistics *statistics)
{
    string_map_free(&statistics->rows, free_row);
    text_free(&statistics->key);
}

static struct provider_rows next_provider(struct command_row **first, struct command_row **end)
{
    struct provider_rows rows = {first, first};

    while (rows.end < end && strcmp((*rows.end)->provider, (*first)->provider) == 0)
        rows.end++;
    return rows;
}

static void add_label(struct text *out, const struct command_row *row)
{
    text_add_name(out, row->name);
    if (row->kernel) {
        text_add_char(out, ' ');
        text_add_kernel(out, row->kernel);
    }
}

/* The marks, - and *, that a table has used and that its footnote must explain. */
struct footnotes {
    bool absent, partial;
};

static void add_cell(struct table_text *table, const struct command_row *row,
                     struct measure_total total, void (*add)(struct text *, uint64_t),
                     struct footnotes *used)
{
    struct text *cell = table_cell(table);

    if (total.count)
        add(cell, total.sum);
    text_add(cell, !total.count ? "-" : total.count < row->count ? "*" : "");
    used->absent |= !total.count;
    used->partial |= total.count && total.count < row->count;
}

static void add_row(struct table_text *table, struct command_row *row, struct footnotes *used)
{
    struct distribution *latency = &row->latency_ns;

    add_label(table_cell(table), row);
    text_add_unsigned(table_cell(table), row->count);
    add_cell(table, row, row->totals[MEASURE_ELEMENTS], text_add_unsigned, used);
    for (enum measure measure = MEASURE_CYCLES; measure < MEASURE_COUNT; measure++)
        add_cell(table, row, row->totals[measure], text_add_unsigned, used);
    add_cell(table, row, row->totals[MEASURE_DEVICE_NS], text_add_duration, used);
    add_cell(table, row, (struct measure_total){mean_of(latency), latency->count},
             text_add_duration, used);
    add_cell(table, row,
             (struct measure_total){distribution_percentile(latency, 99), latency->count},
             text_add_duration, used);
}

static void print_trouble(struct text *out, const struct command_row *row, uint64_t count,
                          const char *what)
{
    if (!count)
        return;
    add_label(out, row);
    text_printf(out, ": %" PRIu64 " of %" PRIu64 " %s\n", count, row->count, what);
}

static void print_table(struct printer *printer, struct provider_rows rows)
{
    struct text *out = &printer->text;
    struct footnotes used = {0};
    struct table_text table;

    text_add(out, "provider ");
    text_add_name(out, (*rows.first)->provider);
    text_add_char(out, '\n');
    table_start(&table, (const char *[]){"command", "count", "elements", "cycles", "cross", "split",
                                         "unzip", "copy", "retry", "nomap", "emulate", "device",
                                         "latency", "p99", NULL});
    rows_for_each (row, rows)
        add_row(&table, *row, &used);
    table_print(&table, printer);
    text_printf(out, "latency is the mean, from post to completion%s%s\n",
                used.absent ? "; - is not measured" : "",
                used.partial ? "; * was measured for only some" : "");
    rows_for_each (row, rows) {
        print_trouble(out, *row, (*row)->failed, "failed");
        print_trouble(out, *row, (*row)->unfinished, "were not seen to end");
    }
    remedies_print(out, rows);
    text_add_char(out, '\n');
}

static uint64_t bucket_start(size_t bucket)
{
    return bucket ? 1ull << (bucket - 1) : 0;
}

static void print_histogram(struct printer *printer, const struct command_row *row)
{
    const uint64_t *buckets = row->latency_buckets;
    size_t first = 0, last = LATENCY_BUCKETS - 1;
    struct text *out = &printer->text, from = {0};
    size_t room = printer_width(printer);
    uint64_t most = 1, longest = min_u64(BAR_WIDTH, room - min_u64(room, BAR_INDENT));

    while (!buckets[first])
        first++;
    while (!buckets[last])
        last--;
    for (size_t i = first; i <= last; i++)
        most = max_u64(most, buckets[i]);
    printer_colour(printer, COLOUR_HEADING);
    text_add(out, "latency of ");
    add_label(out, row);
    printer_colour(printer, COLOUR_NONE);
    text_add_char(out, '\n');
    for (size_t i = first; i <= last; i++) {
        size_t length = (buckets[i] * longest + most - 1) / most;

        from.length = 0;
        text_add_duration(&from, bucket_start(i));
        text_printf(out, "  from %8s %9" PRIu64 " |", text_string(&from), buckets[i]);
        memset(text_extend(out, length), '#', length);
        text_add_char(out, '\n');
    }
    text_add_char(out, '\n');
    text_free(&from);
}

void commands_print(struct printer *printer, const struct command_statistics *statistics,
                    bool with_histograms)
{
    struct command_row **all = string_map_sorted_values(&statistics->rows, compare_rows);
    struct command_row **end = all + statistics->rows.count;

    for (struct provider_rows rows = next_provider(all, end); rows.first < end;
         rows = next_provider(rows.end, end)) {
        print_table(printer, rows);
        rows_for_each (row, rows)
            if (with_histograms && (*row)->latency_ns.count)
                print_histogram(printer, *row);
    }
    if (statistics->posts > statistics->polls)
        text_printf(&printer->text, "posted, and not seen to end: %" PRIu64 "\n\n",
                    statistics->posts - statistics->polls);
    free(all);
}

static void add_measure(struct text *out, const char *key, uint64_t number, bool is_measured)
{
    if (is_measured)
        json_unsigned(out, key, number);
    else
        json_string(out, key, NULL);
}

static void add_json_row(struct text *out, struct command_row *row)
{
    struct distribution *latency = &row->latency_ns;

    json_open(out, NULL, '{');
    json_string(out, "provider", row->provider);
    json_string(out, "command", row->name);
    json_kernel(out, "kernel", row->kernel);
    json_unsigned(out, "count", row->count);
    json_unsigned(out, "synchronous", row->synchronous);
    json_unsigned(out, "failed", row->failed);
    json_unsigned(out, "unfinished", row->unfinished);
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        add_measure(out, measure_names[i], row->totals[i].sum, row->totals[i].count);
    add_measure(out, "latency_ns", latency->total, latency->count);
    add_measure(out, "median_latency_ns", distribution_percentile(latency, 50), latency->count);
    add_measure(out, "p99_latency_ns", distribution_percentile(latency, 99), latency->count);
    json_open(out, "measured", '{');
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        json_unsigned(out, measure_names[i], row->totals[i].count);
    json_unsigned(out, "latency_ns", latency->count);
    text_add_char(out, '}');
    json_open(out, "histogram", '[');
    for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
        if (!row->latency_buckets[i])
            continue;
        json_open(out, NULL, '{');
        json_unsigned(out, "from_ns", bucket_start(i));
        json_unsigned(out, "count", row->latency_buckets[i]);
        text_add_char(out, '}');
    }
    text_add(out, "]}");
}

void commands_add_json(struct text *out, const struct command_statistics *statistics)
{
    struct command_row **all = string_map_sorted_values(&statistics->rows, compare_rows);
    struct command_row **end = all + statistics->rows.count;

    json_open(out, "commands", '[');
    for (struct command_row **row = all; row < end; row++)
        add_json_row(out, *row);
    text_add_char(out, ']');
    json_open(out, "remedies", '[');
    for (struct provider_rows rows = next_provider(all, end); rows.first < end;
         rows = next_provider(rows.end, end))
        remedies_add_json(out, rows);
    text_add_char(out, ']');
    free(all);
}
