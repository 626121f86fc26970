// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/command_statistics.h"

#include "shared/events/commands.h"
#include "util/alloc.h"

#include <stdlib.h>

/* One command, whoever reported it. */
struct sample {
    const char *provider, *name, *kernel;
    uint32_t number;
    bool is_synchronous, has_failed, is_unfinished;
    uint64_t measures[MEASURE_COUNT], latency_ns;
};

static struct command_row *row_of(struct command_statistics *statistics,
                                  const struct sample *sample)
{
    uint64_t key = hash_string(hash_number(HASH_START, sample->number), sample->provider);

    key = hash_string(hash_string(key, sample->name), sample->kernel ? sample->kernel : "");

    struct command_row *row = map_get(&statistics->rows, key);

    if (!row) {
        row = xzalloc(sizeof *row);
        row->provider = xstrdup(sample->provider);
        row->name = *sample->name ? xstrdup(sample->name) : xasprintf("%u", sample->number);
        row->kernel = sample->kernel ? xstrdup(sample->kernel) : NULL;
        row->number = sample->number;
        map_set(&statistics->rows, key, row);
    }
    return row;
}

static bool has_counted(const struct sample *sample, enum measure measure)
{
    return sample->measures[measure] && sample->measures[measure] != FLYREC_ABSENT;
}

static void add(struct command_statistics *statistics, const struct sample *sample)
{
    struct command_row *row = row_of(statistics, sample);

    row->count++;
    row->synchronous += sample->is_synchronous;
    row->failed += sample->has_failed;
    row->unfinished += sample->is_unfinished;
    row->split_and_copied +=
        has_counted(sample, MEASURE_SPLIT) && has_counted(sample, MEASURE_COPY);
    row->copied_uncut += has_counted(sample, MEASURE_COPY) && !has_counted(sample, MEASURE_SPLIT) &&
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

bool command_statistics_add_offload(struct command_statistics *statistics,
                                    const struct operation *operation)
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
    add(statistics, &(struct sample){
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

/* False for a wait of the host's, which no device runs. */
static bool describe(struct sample *sample, const struct event *event)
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

void command_statistics_add_call(struct command_statistics *statistics,
                                 const struct operation *operation)
{
    struct complete_event end = operation_end(operation);
    struct flyrec_performance times = FLYREC_PERFORMANCE_INIT;
    struct sample sample = {.provider = COMMAND_PROVIDER,
                            .is_synchronous = operation->flags & COMMAND_BLOCKING,
                            .has_failed = end.status != 0,
                            .is_unfinished =
                                operation_awaits_end(operation) && !operation->cut_short};

    for (size_t i = 0; i < MEASURE_COUNT; i++)
        sample.measures[i] = FLYREC_ABSENT;
    if (!operation_was_queued(operation) || !describe(&sample, operation->command))
        return;
    /* A stream cannot be backdated, so the command's own event may be later than its call. */
    if (operation->complete)
        performance_set_times(&times, operation->parts->event.time, &end,
                              operation->complete->time);
    sample.name = command_kind_name(sample.number);
    sample.measures[MEASURE_DEVICE_NS] = times.device_ns;
    sample.measures[MEASURE_QUEUE_NS] = times.queue_ns;
    sample.latency_ns = times.latency_ns;
    add(statistics, &sample);
}

static int compare_rows(const void *first, const void *second)
{
    const struct command_row *a = *(void *const *)first, *b = *(void *const *)second;
    int order = strcmp(a->provider, b->provider);

    order = order ? order : (a->number > b->number) - (a->number < b->number);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->kernel ? a->kernel : "", b->kernel ? b->kernel : "");
}

struct command_row **command_statistics_rows(const struct command_statistics *statistics)
{
    return map_sorted_values(&statistics->rows, compare_rows);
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

void command_statistics_free(struct command_statistics *statistics)
{
    map_free(&statistics->rows, free_row);
}
