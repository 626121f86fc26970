// SPDX-License-Identifier: MIT
/* The calls and the transfers of a summary. */
#include "tool/analysis/stat/statistics.h"
#include "tool/output/json.h"
#include "util/alloc.h"

#include <stdlib.h>

struct call_statistics {
    uint64_t count, errors, unfinished, host_ns;
    char name[];
};

static struct call_statistics *call_named(struct host_statistics *host, const char *name)
{
    struct call_statistics *call = string_map_get(&host->calls, name);

    if (!call) {
        string_map_set(&host->calls, name, call = xzalloc(sizeof *call + strlen(name) + 1));
        memcpy(call->name, name, strlen(name) + 1);
    }
    return call;
}

void host_add_call(struct host_statistics *host, const struct operation *operation)
{
    const struct format *format = operation->entry->format;
    struct call_statistics *call = map_get(&host->calls_by_format, (uintptr_t)format);

    if (!call)
        map_set(&host->calls_by_format, (uintptr_t)format,
                call = call_named(host, format->function));
    call->count++;
    call->errors += operation->status != 0;
    call->unfinished += !operation->exit && !operation->cut_short;
    if (operation->exit && operation->exit->time > operation->entry->time)
        call->host_ns += operation->exit->time - operation->entry->time;
}

void host_add_transfer(struct host_statistics *host, const struct event *event,
                       const struct complete_event *end)
{
    struct transfer_event transfer;

    event_decode(event, &transfer);
    if (transfer.direction >= DIRECTION_COUNT)
        return;

    struct transfer_statistics *totals = &host->transfers[transfer.direction];

    totals->count++;
    totals->bytes += transfer.bytes;
    if (transfer.flags & COMMAND_IN_BATCH)
        return;
    totals->timed_bytes += end->timed ? transfer.bytes : 0;
    totals->device_ns += end->device_ns;
}

void host_merge(struct host_statistics *to, const struct host_statistics *from)
{
    string_map_for_each (entry, &from->calls) {
        const struct call_statistics *more = entry->value;
        struct call_statistics *call = call_named(to, more->name);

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

static int compare_calls(const void *first, const void *second)
{
    const struct call_statistics *a = *(void *const *)first, *b = *(void *const *)second;

    return a->host_ns != b->host_ns ? (a->host_ns < b->host_ns ? 1 : -1) : strcmp(a->name, b->name);
}

const char *direction_name(enum direction direction)
{
    return name_of_value(style_of("direction")->names, NULL, direction);
}

static uint64_t bytes_per_second(const struct transfer_statistics *transfers)
{
    double rate = (double)transfers->timed_bytes * 1e9 / (double)max_u64(transfers->device_ns, 1);

    return transfers->device_ns && rate < 0x1p63 ? (uint64_t)rate : 0;
}

static void print_transfers(struct printer *printer, const struct host_statistics *host)
{
    struct table_text table;

    table_start(&table, (const char *[]){"transfer", "count", "bytes", "total", "rate", NULL});
    for (enum direction direction = 0; direction < DIRECTION_COUNT; direction++) {
        const struct transfer_statistics *transfers = &host->transfers[direction];

        if (!transfers->count)
            continue;
        text_add(table_cell(&table), direction_name(direction));
        text_add_unsigned(table_cell(&table), transfers->count);
        text_add_size(table_cell(&table), transfers->bytes);
        add_time_cell(&table, transfers->device_ns, transfers->device_ns);

        struct text *rate = table_cell(&table);

        if (transfers->device_ns)
            text_add_size(rate, bytes_per_second(transfers));
        text_add(rate, transfers->device_ns ? "/s" : "-");
    }
    table_print(&table, printer);
}

void host_print(struct printer *printer, const struct host_statistics *host)
{
    struct call_statistics **calls = string_map_sorted_values(&host->calls, compare_calls);
    bool unfinished = false;
    struct table_text table;

    print_transfers(printer, host);
    for (size_t i = 0; i < host->calls.count; i++)
        unfinished |= calls[i]->unfinished != 0;
    table_start(&table, (const char *[]){"call", "count", "errors", "total", "mean",
                                         unfinished ? "unfinished" : NULL, NULL});
    for (size_t i = 0; i < host->calls.count; i++) {
        uint64_t finished = calls[i]->count - calls[i]->unfinished;

        text_add(table_cell(&table), calls[i]->name);
        text_add_unsigned(table_cell(&table), calls[i]->count);
        text_add_unsigned(table_cell(&table), calls[i]->errors);
        add_time_cell(&table, calls[i]->host_ns, finished);
        add_time_cell(&table, calls[i]->host_ns / max_u64(finished, 1), finished);
        if (unfinished)
            text_add_unsigned(table_cell(&table), calls[i]->unfinished);
    }
    table_print(&table, printer);
    free(calls);
}

static void add_transfers(struct text *out, const struct host_statistics *host)
{
    json_open(out, "transfers", '[');
    for (enum direction direction = 0; direction < DIRECTION_COUNT; direction++) {
        const struct transfer_statistics *transfers = &host->transfers[direction];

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

void host_add_json(struct text *out, const struct host_statistics *host)
{
    struct call_statistics **calls = string_map_sorted_values(&host->calls, compare_calls);

    json_open(out, "calls", '[');
    for (size_t i = 0; i < host->calls.count; i++) {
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
    add_transfers(out, host);
}

void host_free(struct host_statistics *host)
{
    string_map_free(&host->calls, free);
    map_free(&host->calls_by_format, NULL);
}
