// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/site_totals.h"

#include "tool/analysis/stat/statistics.h"
#include "tool/format/site.h"
#include "tool/output/json.h"
#include "util/alloc.h"

#include <stdlib.h>

enum site_work {
    WORK_BATCH,
    WORK_TRANSFER,
    WORK_WAIT,
    WORK_BUILD,
    WORK_KINDS
};

static const struct site_table {
    const char *heading, *array_key, *name_key;
    bool has_bytes, has_device_time;
} kinds[WORK_KINDS] = {
    [WORK_BATCH] = {.heading = "batch",
                    .array_key = "batch_groups",
                    .name_key = "batch",
                    .has_device_time = true},
    [WORK_TRANSFER] = {.heading = "transfer",
                       .array_key = "transfer_groups",
                       .name_key = "direction",
                       .has_bytes = true,
                       .has_device_time = true},
    [WORK_WAIT] = {.heading = "wait", .array_key = "wait_groups", .name_key = "function"},
    [WORK_BUILD] = {.heading = "build", .array_key = "build_groups", .name_key = "function"},
};

struct site_row {
    enum site_work kind;
    const char *name; /* lasts as long as the trace */
    uint32_t site;
    uint64_t count, bytes, device_ns, host_ns;
};

uint64_t grouping_key(enum grouping by, struct sites *sites, uint32_t id)
{
    const struct site *site = by == BY_STACK ? sites_resolve(sites, id) : NULL;

    return site ? site->stack_key : sites_key(sites, id);
}

void grouping_add_cell(enum grouping by, struct table_text *table, const struct site *site)
{
    text_add_name(table_cell(table), site ? site->text : "-");
    (by == BY_STACK ? site_add_frames : site_add_stack)(table_note(table), "    ", site);
}

static void add(struct site_totals *totals, enum grouping by, struct reader *reader,
                struct site_row one)
{
    uint64_t key = hash_string(
        hash_number(grouping_key(by, &reader->sites, one.site), (uint64_t)one.kind), one.name);
    struct site_row *row = map_get(&totals->rows, key);

    if (!row) {
        map_set(&totals->rows, key, row = xzalloc(sizeof *row));
        *row = (struct site_row){.kind = one.kind, .name = one.name, .site = one.site};
    }
    row->count++;
    row->bytes += one.bytes;
    row->device_ns += one.device_ns;
    row->host_ns += one.host_ns;
}

/* The times of a batch are those of the whole, so its transfers have none. */
static void add_transfer(struct site_totals *totals, enum grouping by, struct reader *reader,
                         const struct event *event, struct site_row call)
{
    struct transfer_event transfer;

    event_decode(event, &transfer);
    if (transfer.direction >= DIRECTION_COUNT)
        return;

    struct site_row one = transfer.flags & COMMAND_IN_BATCH ? (struct site_row){0} : call;

    one.kind = WORK_TRANSFER;
    one.name = direction_name(transfer.direction);
    one.site = transfer.site;
    one.bytes = transfer.bytes;
    add(totals, by, reader, one);
}

void site_totals_add(struct site_totals *totals, enum grouping by, struct reader *reader,
                     const struct operation *operation)
{
    const struct event *entry = operation->entry, *exit = operation->exit;
    bool builds = operation_builds(operation);
    struct command_event command = {.kind = COMMAND_OTHER};

    if (!builds &&
        (!operation_was_queued(operation) || event_is(operation->command, &launch_schema)))
        return;

    struct site_row call = {
        .name = entry ? entry->format->function : "-",
        .site = operation_site(operation),
        .device_ns = operation_end(operation).device_ns,
        .host_ns = entry && exit && exit->time > entry->time ? exit->time - entry->time : 0};

    for (const struct part *part = operation->parts; part; part = part->next)
        if (event_is(&part->event, &transfer_schema))
            add_transfer(totals, by, reader, &part->event, call);
    if (operation->command && event_is(operation->command, &command_schema))
        event_decode(operation->command, &command);
    if (!builds && command.kind != COMMAND_BATCH && command.kind != COMMAND_HOST_WAIT)
        return;
    call.kind = builds ? WORK_BUILD : command.kind == COMMAND_BATCH ? WORK_BATCH : WORK_WAIT;
    if (call.kind == WORK_BATCH)
        call.name = api_of_command(operation->flags)->nouns.batch_in_text;
    add(totals, by, reader, call);
}

static int longest_first(const void *first, const void *second)
{
    const struct site_row *a = *(void *const *)first, *b = *(void *const *)second;
    const uint64_t of_a[] = {a->device_ns, a->host_ns, a->bytes, a->count, ~a->site},
                   of_b[] = {b->device_ns, b->host_ns, b->bytes, b->count, ~b->site};

    for (size_t i = 0; i < COUNT_OF(of_a); i++)
        if (of_a[i] != of_b[i])
            return of_a[i] < of_b[i] ? 1 : -1;
    return strcmp(a->name, b->name);
}

static void start_table(struct table_text *table, const struct site_table *kind)
{
    const char *headings[TABLE_MAX_COLUMNS] = {kind->heading, "count"}, **next = headings + 2;

    if (kind->has_bytes)
        *next++ = "bytes";
    if (kind->has_device_time)
        *next++ = "device";
    *next++ = "host";
    *next = "site";
    table_start(table, headings);
    table->ends_flush_left = true;
}

void site_totals_print(const struct site_totals *totals, enum grouping by, struct reader *reader,
                       struct printer *printer)
{
    struct site_row **rows = map_sorted_values(&totals->rows, longest_first);
    struct table_text table;

    for (enum site_work kind = 0; kind < WORK_KINDS; kind++) {
        start_table(&table, &kinds[kind]);
        for (size_t i = 0; i < totals->rows.count; i++) {
            const struct site_row *row = rows[i];

            if (row->kind != kind)
                continue;
            text_add_name(table_cell(&table), row->name);
            text_add_unsigned(table_cell(&table), row->count);
            if (kinds[kind].has_bytes)
                text_add_size(table_cell(&table), row->bytes);
            if (kinds[kind].has_device_time)
                add_time_cell(&table, row->device_ns, row->device_ns);
            add_time_cell(&table, row->host_ns, row->host_ns);
            grouping_add_cell(by, &table, sites_resolve(&reader->sites, row->site));
        }
        table_print(&table, printer);
    }
    free(rows);
}

void site_totals_add_json(const struct site_totals *totals, struct reader *reader, struct text *out)
{
    struct site_row **rows = map_sorted_values(&totals->rows, longest_first);

    for (enum site_work kind = 0; kind < WORK_KINDS; kind++) {
        json_open(out, kinds[kind].array_key, '[');
        for (size_t i = 0; i < totals->rows.count; i++) {
            const struct site_row *row = rows[i];

            if (row->kind != kind)
                continue;
            json_open(out, NULL, '{');
            site_add_json(out, sites_resolve(&reader->sites, row->site));
            json_string(out, kinds[kind].name_key, row->name);
            json_unsigned(out, "count", row->count);
            if (kinds[kind].has_bytes)
                json_unsigned(out, "bytes", row->bytes);
            if (kinds[kind].has_device_time)
                json_unsigned(out, "device_ns", row->device_ns);
            json_unsigned(out, "host_ns", row->host_ns);
            text_add_char(out, '}');
        }
        text_add_char(out, ']');
    }
    free(rows);
}

uint64_t site_totals_fold(const struct site_totals *totals, struct reader *reader, struct text *out)
{
    struct site_row **rows = map_sorted_values(&totals->rows, longest_first);
    uint64_t all_ns = 0;

    for (size_t i = 0; i < totals->rows.count; i++) {
        if (rows[i]->kind != WORK_BATCH)
            continue;

        char *leaf = xasprintf("[%s]", rows[i]->name);

        site_add_folded(out, sites_resolve(&reader->sites, rows[i]->site), leaf,
                        rows[i]->device_ns);
        all_ns += rows[i]->device_ns;
        free(leaf);
    }
    free(rows);
    return all_ns;
}

void site_totals_free(struct site_totals *totals)
{
    map_free(&totals->rows, free);
}
