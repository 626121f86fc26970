// SPDX-License-Identifier: MIT
/* The time account as text and as JSON. */
#include "tool/analysis/account/account.h"

#include "tool/format/site.h"
#include "tool/output/json.h"
#include "tool/output/table.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

#define PRINTED_ROWS 6
#define PRINTED_DEVICES 16
#define PRINTED_RIVALS 3
#define LEAST_PERCENT 1 /* of the wall time, for a row after the first */

static const struct cause_words {
    const char *name, *words;
} causes[IDLE_CAUSES] = {
    [IDLE_HOST] = {.name = "host", .words = "host code"},
    [IDLE_BUILD] = {.name = "build", .words = "builds"},
    [IDLE_WAIT] = {.name = "wait", .words = "waits"},
    [IDLE_QUEUED] = {.name = "queued", .words = "waits for work to start"},
    [IDLE_TRANSFER] = {.name = "transfer", .words = "transfer calls"},
    [IDLE_LAUNCH] = {.name = "launch", .words = "launch calls"},
    [IDLE_CALL] = {.name = "call", .words = "other calls"},
    [IDLE_PREEMPTED] = {.name = "preempted", .words = "preemption"},
    [IDLE_ASLEEP] = {.name = "asleep", .words = "sleep"},
};

const char *idle_cause_name(enum idle_cause cause)
{
    return causes[cause].name;
}

void activity_add_place(struct text *out, struct sites *sites, const struct activity *activity)
{
    const struct site *site = sites_resolve(sites, activity->site);
    const char *function = activity->function && *activity->function ? activity->function : NULL;

    if (!activity_is_between_calls(activity)) {
        text_add_name(out, function ? function : site ? "queued" : "-");
        site_add_line(out, " at ", site);
        return;
    }

    const struct site *from = sites_resolve(sites, activity->from_site);
    const char *next = site ? site->text : function;

    if (from && next) {
        site_add_line(out, "from ", from);
        text_add(out, " to ");
    } else {
        site_add_line(out, "after ", from);
        text_add(out, next ? "before " : from ? "" : "-");
    }
    text_add_name(out, next ? next : "");
}

static double percent(uint64_t ns, const struct time_totals *totals)
{
    return 100 * (double)ns / (double)max_u64(totals->wall_ns, 1);
}

static void add_part(struct text *out, const char *before, uint64_t ns,
                     const struct time_totals *totals)
{
    text_add(out, before);
    text_add_duration(out, ns);
    text_printf(out, " (%.1f%%)", percent(ns, totals));
}

void time_totals_print(struct text *out, const struct time_totals *totals)
{
    text_add(out, "wall ");
    text_add_duration(out, totals->wall_ns);
    add_part(out, ": device busy ", totals->busy_ns, totals);
    if (totals->idle_ns || !totals->unknown_ns)
        add_part(out, ", idle ", totals->idle_ns, totals);
    if (totals->unknown_ns)
        add_part(out, ", unknown ", totals->unknown_ns, totals);
}

static uint64_t off_cpu_ns(const struct time_account *account)
{
    return account->idle_by_cause[IDLE_PREEMPTED] + account->idle_by_cause[IDLE_ASLEEP];
}

static void print_scheduling(struct text *out, const struct time_account *account,
                             const struct reader *reader)
{
    /* What a size cap removes is marked as the program's loss, whichever stream it was in. */
    bool is_partial = reader->catalog.system_lost ||
                      (reader->trace && (metadata_number(&reader->trace->metadata, META_EVICTED) ||
                                         metadata_number(&reader->trace->metadata, META_PAST_CAP)));

    add_part(out, "  idle for ", off_cpu_ns(account), &account->totals);
    text_add(out, " because the launching thread was off the CPU: preempted ");
    text_add_duration(out, account->idle_by_cause[IDLE_PREEMPTED]);
    text_add(out, ", asleep ");
    text_add_duration(out, account->idle_by_cause[IDLE_ASLEEP]);
    text_add(out, is_partial ? "; or more, since events were lost\n" : "\n");
    for (size_t i = 0; i < min_u64(account->rival_count, PRINTED_RIVALS); i++) {
        text_add(out, i ? ", " : "  preempted by ");
        text_add_name(out, account->rivals[i].name);
        text_add_char(out, ' ');
        text_add_duration(out, account->rivals[i].ns);
    }
    text_add(out, account->rival_count ? "\n" : "");
}

static void print_remarks(struct text *out, const struct time_account *account,
                          const struct reader *reader)
{
    const struct time_totals *totals = &account->totals;
    const struct settings *recorded = &reader->catalog.recorded;
    uint64_t unfinished = 0;

    for (size_t i = 0; i < account->run_count; i++)
        unfinished += account->runs[i].unfinished;
    if (percent(totals->busy_ns - totals->kernel_ns, totals) >= LEAST_PERCENT) {
        add_part(out, "  busy with kernels ", totals->kernel_ns, totals);
        add_part(out, ", with transfers alone ", totals->busy_ns - totals->kernel_ns, totals);
        text_add_char(out, '\n');
    }
    if (unfinished)
        text_printf(
            out, "  %" PRIu64 " command%s never ended, so the device counts as busy to the end\n",
            unfinished, plural(unfinished));
    if (totals->unknown_ns)
        text_printf(out, "  unknown, since %s\n",
                    account->doubts & TIME_DESELECTED ? "the recording left some commands out"
                    : account->doubts & TIME_LOST     ? "some of the run is not in the trace"
                                                      : "some commands have no device times");
    if (reader->filter.is_active || reader->scope.pids.count || reader->scope.cpus.count)
        text_add(out, "  that is of all work, whether selected or not\n");
    if (totals->idle_ns && (recorded->hash || recorded->nan || recorded->sync))
        text_printf(out, "  it was recorded with --%s, which adds idle time of its own\n",
                    recorded->hash  ? "hash"
                    : recorded->nan ? "nan"
                                    : "sync");
}

static void print_devices(struct printer *printer, const struct time_account *account)
{
    struct table_text table;
    size_t count = 0;

    table_start(&table, (const char *[]){"device", "busy", "share", "idle", NULL});
    for (const struct accounted_run *run = account->runs; run < account->runs + account->run_count;
         run++) {
        for (size_t i = 0; i < run->device_count && count++ < PRINTED_DEVICES; i++) {
            const struct accounted_device *device = run->devices[i];
            struct text *cell = table_cell(&table);

            if (account->run_count > 1 && run->rank >= 0)
                text_printf(cell, "rank %" PRId64 ", ", run->rank);
            else if (account->run_count > 1)
                text_printf(cell, "file %zu, ", run->input + 1);
            if (device->ordinal)
                text_printf(cell, "#%" PRIu32 " ", device->ordinal - 1);
            text_add_name(cell, *device->name ? device->name : "unnamed");
            text_add_duration(table_cell(&table), device->totals.busy_ns);
            text_printf(table_cell(&table), "%.1f%%",
                        percent(device->totals.busy_ns, &device->totals));
            text_add_duration(table_cell(&table), device->totals.idle_ns);
        }
    }
    if (count > PRINTED_DEVICES)
        text_add(table_note(&table), "--json has the other devices\n");
    table_print(&table, printer);
}

static void print_causes(struct text *out, const struct time_account *account)
{
    unsigned left = (1u << IDLE_CAUSES) - 1;

    for (const char *before = "  idle in ";; before = ", ") {
        enum idle_cause most = (enum idle_cause)__builtin_ctz(left | 1u << IDLE_CAUSES);

        for (enum idle_cause cause = most; cause < IDLE_CAUSES; cause++)
            if ((left >> cause & 1) && account->idle_by_cause[cause] > account->idle_by_cause[most])
                most = cause;
        if (!left || (*before == ',' &&
                      percent(account->idle_by_cause[most], &account->totals) < LEAST_PERCENT))
            break;
        text_printf(out, "%s%s ", before, causes[most].words);
        text_add_duration(out, account->idle_by_cause[most]);
        left &= ~(1u << most);
    }
    text_add_char(out, '\n');
}

static void print_rows(struct printer *printer, const struct time_account *account,
                       struct sites *sites)
{
    size_t count;
    struct idle_row *rows = account_idle_rows(account, sites, &count);
    struct table_text table;

    table_start(&table, (const char *[]){"idle in", "total", "share", "times", "where", NULL});
    table.ends_flush_left = true;
    for (size_t i = 0; i < min_u64(count, PRINTED_ROWS) &&
                       (!i || percent(rows[i].ns, &account->totals) >= LEAST_PERCENT);
         i++) {
        text_add(table_cell(&table), causes[rows[i].activity.cause].words);
        text_add_duration(table_cell(&table), rows[i].ns);
        text_printf(table_cell(&table), "%.1f%%", percent(rows[i].ns, &account->totals));
        text_add_unsigned(table_cell(&table), rows[i].count);
        activity_add_place(table_cell(&table), sites, &rows[i].activity);
    }
    table_print(&table, printer);
    free(rows);
}

void account_print(void *state, struct reader *reader, struct printer *printer)
{
    const struct time_account *account = state;
    struct text *out = &printer->text;
    size_t start = out->length;
    bool has_calls = !reader->trace || !metadata_has(&reader->trace->metadata, META_TIMES_ONLY) ||
                     reader->catalog.calls;

    if (!account->has_work || !account->totals.wall_ns)
        return;
    time_totals_print(out, &account->totals);
    if (account->run_count > 1)
        text_printf(out, "; the mean of %zu runs", account->run_count);
    text_add_char(out, '\n');
    if (account->totals.idle_ns && has_calls)
        print_causes(out, account);
    else if (account->totals.idle_ns)
        text_add(out, "  the trace has no calls, which would show why it was idle\n");
    if (account->totals.idle_ns && account->knows_scheduling)
        print_scheduling(out, account, reader);
    print_remarks(out, account, reader);
    printer_wrap(printer, start);
    text_add_char(out, '\n');
    if (has_calls)
        print_rows(printer, account, &reader->sites);
    if (account->run_count > 1 || account->runs->device_count > 1)
        print_devices(printer, account);
}

void time_totals_add_json(struct text *out, const struct time_totals *totals)
{
    json_unsigned(out, "wall_ns", totals->wall_ns);
    json_unsigned(out, "busy_ns", totals->busy_ns);
    json_unsigned(out, "idle_ns", totals->idle_ns);
    json_unsigned(out, "unknown_ns", totals->unknown_ns);
    json_unsigned(out, "kernel_ns", totals->kernel_ns);
}

static void add_rows(struct text *out, const struct time_account *account, struct sites *sites)
{
    size_t count;
    struct idle_row *rows = account_idle_rows(account, sites, &count);

    json_open(out, "idle", '[');
    for (size_t i = 0; i < count; i++) {
        const struct activity *activity = &rows[i].activity;
        const struct site *from = sites_resolve(sites, activity->from_site);

        json_open(out, NULL, '{');
        json_string(out, "cause", causes[activity->cause].name);
        json_unsigned(out, "ns", rows[i].ns);
        json_unsigned(out, "count", rows[i].count);
        json_string(out, "function",
                    activity->function && *activity->function ? activity->function : NULL);
        json_string(out, "from_site", from ? from->text : NULL);
        site_add_json(out, sites_resolve(sites, activity->site));
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    free(rows);
}

static void add_devices(struct text *out, const struct time_account *account)
{
    json_open(out, "device_times", '[');
    for (const struct accounted_run *run = account->runs; run < account->runs + account->run_count;
         run++) {
        for (size_t i = 0; i < run->device_count; i++) {
            const struct accounted_device *device = run->devices[i];

            json_open(out, NULL, '{');
            json_string(out, "name", *device->name ? device->name : NULL);
            json_signed(out, "index", (int64_t)device->ordinal - 1);
            json_unsigned(out, "input", run->input);
            if (run->rank >= 0)
                json_signed(out, "rank", run->rank);
            else
                json_string(out, "rank", NULL);
            time_totals_add_json(out, &device->totals);
            text_add_char(out, '}');
        }
    }
    text_add_char(out, ']');
}

static void add_scheduling(struct text *out, const struct time_account *account)
{
    json_unsigned(out, "off_cpu_ns", off_cpu_ns(account));
    json_open(out, "preempted_by", '[');
    for (size_t i = 0; i < account->rival_count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "name", account->rivals[i].name);
        json_unsigned(out, "ns", account->rivals[i].ns);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}

void account_add_json(void *state, struct reader *reader, struct text *out)
{
    const struct time_account *account = state;

    time_totals_add_json(out, &account->totals);
    if (account->knows_scheduling)
        add_scheduling(out, account);
    json_open(out, "idle_by_cause", '{');
    for (enum idle_cause cause = 0;
         cause < (account->knows_scheduling ? IDLE_CAUSES : IDLE_PREEMPTED); cause++)
        json_unsigned(out, causes[cause].name, account->idle_by_cause[cause]);
    text_add_char(out, '}');
    add_rows(out, account, &reader->sites);
    add_devices(out, account);
}
