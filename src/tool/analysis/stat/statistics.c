// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/statistics.h"

#include "tracedat/device_format.h"
#include "util/alloc.h"

#include <stdlib.h>

static struct kernel_statistics *kernel_named(struct statistics *statistics, const char *name)
{
    uint64_t key = hash_string(HASH_START, name);
    struct kernel_statistics *kernel = map_get(&statistics->kernels, key);

    if (!kernel) {
        kernel = xzalloc(sizeof *kernel);
        kernel->name = xstrdup(name);
        map_set(&statistics->kernels, key, kernel);
    }
    return kernel;
}

static struct call_statistics *call_named(struct statistics *statistics, const char *name,
                                          uint64_t key)
{
    struct call_statistics *call = map_get(&statistics->calls, key);

    if (!call) {
        call = xzalloc(sizeof *call + strlen(name) + 1);
        call->name = memcpy(call + 1, name, strlen(name));
        map_set(&statistics->calls, key, call);
    }
    return call;
}

static void add_call(struct statistics *statistics, const struct operation *operation)
{
    const struct format *format = operation->entry->format;
    struct call_statistics *call = call_named(statistics, format->function, format->function_hash);

    call->count++;
    call->errors += operation->status != 0;
    call->unfinished += !operation->exit && !operation->cut_short;
    if (operation->exit && operation->exit->time > operation->entry->time)
        call->host_ns += operation->exit->time - operation->entry->time;
}

static void add_end(struct kernel_statistics *kernel, const struct complete_event *end,
                    bool its_own)
{
    kernel->finished++;
    kernel->failed += end->status != 0;
    if (end->timed && its_own)
        distribution_add(&kernel->device_ns, end->device_ns);
}

static void add_transfer(struct statistics *statistics, const struct event *event,
                         const struct complete_event *end)
{
    struct transfer_event transfer;

    event_decode(event, &transfer);
    if (transfer.direction >= DIRECTION_COUNT)
        return;

    struct transfer_statistics *totals = &statistics->transfers[transfer.direction];

    totals->count++;
    totals->bytes += transfer.bytes;
    if (transfer.flags & COMMAND_IN_BATCH)
        return;
    totals->timed_bytes += end->timed ? transfer.bytes : 0;
    totals->device_ns += end->device_ns;
}

void statistics_add(struct statistics *statistics, const struct filter *filter,
                    const struct operation *operation)
{
    struct complete_event end = operation_end(operation);
    struct launch_event launch;
    struct message message;

    if (operation->is_gap || command_statistics_add_offload(&statistics->commands, operation))
        return;
    if (message_open(&message, &operation->parts->event)) {
        message_statistics_add(&statistics->messages, &message);
        message_close(&message);
        return;
    }
    if (operation->entry)
        add_call(statistics, operation);
    if (!operation->command) {
        const struct kernel_signature *signature =
            catalog_signature(filter->catalog, end.signature);

        if (signature)
            add_end(kernel_named(statistics, signature->name), &end, true);
    }
    for (const struct part *part = operation->parts; part && operation_was_queued(operation);
         part = part->next) {
        if (event_is(&part->event, &transfer_schema))
            add_transfer(statistics, &part->event, &end);
        if (!event_is(&part->event, &launch_schema))
            continue;
        event_decode(&part->event, &launch);
        if (!filter_passes_launch(filter, &launch))
            continue;

        struct kernel_statistics *kernel = kernel_named(statistics, span_string(launch.kernel));

        kernel->launches++;
        statistics->launch_times += part->event.time;
        /* Nobody has looked for its end. */
        kernel->finished += (launch.flags & COMMAND_UNWATCHED) != 0;
        if (operation->complete)
            add_end(kernel, &end, !(launch.flags & COMMAND_IN_BATCH));
    }
}

void statistics_add_standalone(struct statistics *statistics, const struct catalog *catalog,
                               const struct event *event)
{
    struct message message;

    if (event_is_foreign(event)) {
        foreign_statistics_add(&statistics->foreign, event);
    } else if (format_is_device_point(event->format)) {
        device_statistics_add(&statistics->devices, catalog, event);
    } else if (message_open(&message, event)) {
        message_statistics_add(&statistics->messages, &message);
        message_close(&message);
    }
}

void statistics_add_calls_and_transfers(struct statistics *to, const struct statistics *from)
{
    map_for_each (slot, &from->calls) {
        const struct call_statistics *more = slot->value;
        struct call_statistics *call = call_named(to, more->name, slot->key);

        call->count += more->count;
        call->errors += more->errors;
        call->unfinished += more->unfinished;
        call->host_ns += more->host_ns;
    }
    for (size_t i = 0; i < DIRECTION_COUNT; i++) {
        to->transfers[i].count += from->transfers[i].count;
        to->transfers[i].bytes += from->transfers[i].bytes;
        to->transfers[i].timed_bytes += from->transfers[i].timed_bytes;
        to->transfers[i].device_ns += from->transfers[i].device_ns;
    }
}

static int most_first(uint64_t a, uint64_t b, const char *a_name, const char *b_name)
{
    return a != b ? (a < b) - (a > b) : strcmp(a_name, b_name);
}

static int compare_kernels(const void *first, const void *second)
{
    const struct kernel_statistics *a = *(void *const *)first, *b = *(void *const *)second;

    return most_first(a->device_ns.total, b->device_ns.total, a->name, b->name);
}

static int compare_calls(const void *first, const void *second)
{
    const struct call_statistics *a = *(void *const *)first, *b = *(void *const *)second;

    return most_first(a->host_ns, b->host_ns, a->name, b->name);
}

struct kernel_statistics **statistics_kernels(const struct statistics *statistics)
{
    return map_sorted_values(&statistics->kernels, compare_kernels);
}

struct call_statistics **statistics_calls(const struct statistics *statistics)
{
    return map_sorted_values(&statistics->calls, compare_calls);
}

static void free_kernel(void *data)
{
    struct kernel_statistics *kernel = data;

    distribution_free(&kernel->device_ns);
    free(kernel->name);
    free(kernel);
}

void statistics_free(struct statistics *statistics)
{
    map_free(&statistics->kernels, free_kernel);
    map_free(&statistics->calls, free);
    device_statistics_free(&statistics->devices);
    command_statistics_free(&statistics->commands);
    message_statistics_free(&statistics->messages);
    foreign_statistics_free(&statistics->foreign);
}
