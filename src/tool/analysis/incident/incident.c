// SPDX-License-Identifier: MIT
#include "tool/analysis/incident/incident.h"

#include "tool/format/fields.h"
#include "tool/format/launch.h"
#include "tool/format/site.h"
#include "tool/output/json.h"
#include "tool/reader/lookup.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/string_map.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_LISTED 100
#define UNKNOWN_SITE "an unknown site"

/* `function` may be NULL. */
static void add_name(struct text *out, const struct event *command, const char *function)
{
    struct launch_event launch;

    if (command && event_is(command, &launch_schema)) {
        event_decode(command, &launch);
        render_launch_name(out, &launch);
    } else {
        text_add_name(out, function                                         ? function
                           : command && event_is(command, &transfer_schema) ? "a transfer"
                                                                            : "a command");
    }
}

static void add_failure(struct text *out, const struct trigger_hit *hit)
{
    const struct event *entry = NULL, *command = NULL;
    bool was_on_device = false;

    for (const struct event *event = hit->events; event < hit->events + hit->event_count; event++) {
        if (event_is(event, &fault_schema)) {
            render_fault(out, event);
            return;
        }
        if (event->format->role == FORMAT_CALL_ENTRY)
            entry = event;
        else if (event_is(event, &complete_schema))
            was_on_device = true;
        else if (event->format->role != FORMAT_CALL_EXIT)
            command = event;
    }
    add_name(out, command, entry ? entry->format->function : NULL);
    if (entry && !command) {
        text_add_char(out, '(');
        render_fields(out, entry, 0, NULL);
        text_add_char(out, ')');
    }
    text_add(out, was_on_device ? " failed on the device with " : " = ");
    render_status(out, api_of_status(hit->status), hit->status);
}

void incident_add_cause(struct text *out, const struct triggers *triggers,
                        const struct trigger_hit *hit)
{
    if (hit->trigger == TRIGGER_NAN) {
        /* The latch's own copy of the warning may have been cut off inside a long name. */
        bool has_warning = hit->event_count && event_is(hit->events, &warning_schema);

        text_add_with_kernels(out, has_warning ? named_string(hit->events, "message") : hit->nan);
    } else if (hit->trigger == TRIGGER_HANG) {
        const struct pending_command *command =
            map_get(&triggers->hang.pending.by_id, named_number(hit->events, "command"));

        add_name(out, hit->events, command->function);
        text_add(out, " has not ended within ");
        text_add_duration(out, triggers->settings->on_hang_ns);
        render_hang_advice(out, hit->events);
    } else {
        add_failure(out, hit);
    }
}

static int by_id(const void *a, const void *b)
{
    return (*(struct pending_command *const *)a)->id < (*(struct pending_command *const *)b)->id
               ? -1
               : 1;
}

/*
 * The commands in flight, on the heap and oldest first. Those queued after a failure are left out.
 */
static const struct pending_command **in_flight(const struct incident *incident, size_t *count)
{
    const struct map *pending = &incident->triggers->hang.pending.by_id;
    const struct pending_command **all = map_sorted_values(pending, by_id);
    const struct trigger_hit *hit = incident->hit;
    uint64_t until = hit->trigger == TRIGGER_HANG ? UINT64_MAX : hit->time;

    *count = 0;
    for (size_t i = 0; i < pending->count; i++)
        if (!(all[i]->flags & COMMAND_UNWATCHED) && all[i]->event.time < until)
            all[(*count)++] = all[i];
    return all;
}

static void end_line_with_site(struct text *out, const struct incident *incident, uint32_t id)
{
    const struct site *site = sites_resolve(&incident->triggers->reader.sites, id);

    text_add_name(out, site ? site->text : UNKNOWN_SITE);
    text_add_char(out, '\n');
    site_add_stack(out, "        ", site);
}

static void add_site_json(struct text *out, const struct incident *incident, uint32_t id)
{
    const struct site *site = sites_resolve(&incident->triggers->reader.sites, id);

    json_string(out, "site", site ? site->text : UNKNOWN_SITE);
    site_add_frames_json(out, "frames", site);
}

static uint32_t site_of_command(const struct pending_command *command)
{
    return (uint32_t)named_number(&command->event, "site");
}

static void add_commands(struct text *out, const struct incident *incident)
{
    size_t count;
    const struct pending_command **commands = in_flight(incident, &count);

    text_printf(out, "\nin flight: %zu command%s\n", count, plural(count));
    for (size_t i = 0; i < min_u64(count, MAX_LISTED); i++) {
        text_add(out, "    ");
        add_name(out, &commands[i]->event, commands[i]->function);
        text_add(out, ", queued at ");
        text_add_moment(out, commands[i]->event.time);
        text_printf(out, " by pid %" PRId32 " from ", commands[i]->event.owner.pid);
        end_line_with_site(out, incident, site_of_command(commands[i]));
    }
    free(commands);
}

static int most_bytes_first(const void *first, const void *second)
{
    const struct scoreboard_holding *a = first, *b = second;

    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1)
           : a->site != b->site ? (a->site < b->site ? -1 : 1)
                                : strcmp(a->name, b->name);
}

/* The allocation totals, on the heap and with the most bytes first. Equal sites are merged. */
static struct scoreboard_holding *list_allocations(const struct incident *incident, size_t *count)
{
    struct scoreboard_holding *listed = xzalloc(SCOREBOARD_HOLDINGS * sizeof *listed);
    struct string_map seen = {0};

    *count = 0;
    for (size_t i = 0; i < SCOREBOARD_HOLDINGS; i++) {
        struct scoreboard_holding row = incident->hit->allocation_totals[i];

        if (!row.count)
            continue;
        row.name[sizeof row.name - 1] = '\0';

        char *key =
            xasprintf("%" PRIx64 " %d %s", sites_key(&incident->triggers->reader.sites, row.site),
                      (int)row.are_blocks, row.name);
        struct scoreboard_holding *same = string_map_get(&seen, key);

        if (same) {
            same->count += row.count;
            same->bytes += row.bytes;
        } else {
            listed[*count] = row;
            string_map_set(&seen, key, &listed[(*count)++]);
        }
        free(key);
    }
    string_map_free(&seen, NULL);
    qsort(listed, *count, sizeof *listed, most_bytes_first);
    return listed;
}

static void add_allocations(struct text *out, const struct incident *incident)
{
    size_t count;
    struct scoreboard_holding *rows = list_allocations(incident, &count);
    uint64_t bytes = 0;

    for (size_t i = 0; i < count; i++)
        bytes += rows[i].are_blocks ? 0 : rows[i].bytes;
    text_add(out, "\nlive allocations: ");
    text_add_size(out, bytes);
    text_add_char(out, '\n');
    for (size_t i = 0; i < min_u64(count, MAX_LISTED); i++) {
        text_add(out, "    ");
        text_add_size(out, rows[i].bytes);
        text_printf(out, " in %" PRIu64 " %s%s ", rows[i].count,
                    rows[i].are_blocks ? "block" : "allocation", plural(rows[i].count));
        text_add_name(out, rows[i].name);
        text_add(out, *rows[i].name ? " from " : "from ");
        end_line_with_site(out, incident, rows[i].site);
    }
    free(rows);
}

void incident_add_text(struct text *out, const struct incident *incident)
{
    const struct text *log = &incident->kernel_log;
    enum trigger trigger = incident->hit->trigger;
    uint64_t lost = incident->triggers->lost;
    uint64_t passed_over = triggers_passed_over(incident->triggers, trigger);

    text_printf(out, "%s: ", trigger_name(trigger));
    incident_add_cause(out, incident->triggers, incident->hit);
    text_add_char(out, '\n');
    /* A fault has no site, since it may be that of any launch. */
    if (incident->hit->site) {
        text_add(out, "    at ");
        end_line_with_site(out, incident, incident->hit->site);
    }
    if (passed_over)
        text_printf(out, "\n--on %s has passed over %" PRIu64 " cause%s so far\n",
                    trigger_name(trigger), passed_over, plural(passed_over));
    if (lost)
        text_printf(out, "\n%" PRIu64 " event%s lost before, so trace.dat may have gaps\n", lost,
                    lost == 1 ? " was" : "s were");
    add_commands(out, incident);
    add_allocations(out, incident);
    text_printf(out, "\nthe kernel's log: %s%s\n",
                incident->kernel_log_problem ? "cannot be read: " : "",
                incident->kernel_log_problem ? strerror(incident->kernel_log_problem)
                : log->length                ? "these lines are of GPUs and of memory"
                                             : "no line is of a GPU");
    for (size_t at = 0; at < log->length; at += strlen(log->data + at) + 1) {
        text_add(out, "    ");
        text_add_name(out, log->data + at);
        text_add_char(out, '\n');
    }
    text_add(out, "\nthe events around it: flyrec report trace.dat\n");
    if (incident->cases) {
        text_add(out, "the last launches, as cases: flyrec replay ");
        text_add_name(out, incident->cases);
        text_add_char(out, '\n');
    }
}

/* `shown` is the command's name in the text. In JSON, a launch has its whole name. */
static void add_json_name(struct text *out, const struct event *command, const char *shown)
{
    const char *kernel = event_is(command, &launch_schema) ? named_string(command, "kernel") : NULL;
    struct text name = {0};

    if (kernel && !(named_number(command, "flags") & COMMAND_INTO_GRAPH))
        text_printf(&name, "%" PRIu64 "@", named_number(command, "number"));
    if (kernel)
        text_add_name(&name, kernel);
    else
        text_add(&name, shown);
    json_string(out, "name", text_string(&name));
    json_short_name(out, kernel);
    text_free(&name);
}

static void add_json_commands(struct text *out, const struct incident *incident)
{
    size_t count;
    const struct pending_command **commands = in_flight(incident, &count);
    struct text name = {0};

    json_open(out, "in_flight", '[');
    for (size_t i = 0; i < count; i++) {
        name.length = 0;
        add_name(&name, &commands[i]->event, commands[i]->function);
        json_open(out, NULL, '{');
        add_json_name(out, &commands[i]->event, text_string(&name));
        json_unsigned(out, "command", commands[i]->id);
        json_unsigned(out, "ts", commands[i]->event.time);
        json_signed(out, "pid", commands[i]->event.owner.pid);
        add_site_json(out, incident, site_of_command(commands[i]));
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    text_free(&name);
    free(commands);
}

void incident_add_json(struct text *out, const struct incident *incident)
{
    struct triggers *triggers = incident->triggers;
    size_t count;
    struct scoreboard_holding *rows = list_allocations(incident, &count);
    struct text cause = {0};

    incident_add_cause(&cause, triggers, incident->hit);
    json_open(out, NULL, '{');
    json_unsigned(out, "version", INCIDENT_VERSION);
    json_string(out, "trigger", trigger_name(incident->hit->trigger));
    json_string(out, "cause", text_string(&cause));
    if (incident->hit->site)
        add_site_json(out, incident, incident->hit->site);
    else
        site_add_json(out, NULL);
    json_unsigned(out, "ts", incident->hit->time);
    json_unsigned(out, "lost", triggers->lost);
    json_unsigned(out, "passed_over", triggers_passed_over(triggers, incident->hit->trigger));
    add_json_commands(out, incident);
    json_open(out, "allocations", '[');
    for (size_t i = 0; i < count; i++) {
        json_open(out, NULL, '{');
        add_site_json(out, incident, rows[i].site);
        json_unsigned(out, "count", rows[i].count);
        json_unsigned(out, "bytes", rows[i].bytes);
        json_bool(out, "blocks", rows[i].are_blocks);
        json_string(out, "name", *rows[i].name ? rows[i].name : NULL);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    if (incident->kernel_log_problem)
        json_string(out, "kernel_log", NULL);
    else
        json_strings(out, "kernel_log",
                     (struct span){incident->kernel_log.data, incident->kernel_log.length});
    json_string(out, "cases", incident->cases);
    text_add(out, "}\n");
    text_free(&cause);
    free(rows);
}
