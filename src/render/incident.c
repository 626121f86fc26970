// SPDX-License-Identifier: MIT
#include "render/incident.h"

#include "model/lookup.h"
#include "render/fields.h"
#include "render/json.h"
#include "render/launch.h"
#include "render/values.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_LISTED 100

static void add_name(struct text *out, const struct operation *operation)
{
    const struct format *first = operation->parts->event.format;
    struct launch_event launch;

    if (operation->command && event_is(operation->command, &launch_schema)) {
        event_decode(operation->command, &launch);
        render_launch_name(out, &launch);
    } else {
        text_add_name(out, first->function ? first->function : "a command");
    }
}

static void add_failure(struct text *out, const struct operation *operation)
{
    if (event_is(&operation->parts->event, &fault_schema)) {
        render_fault(out, &operation->parts->event);
        return;
    }
    add_name(out, operation);
    if (operation->entry && !operation->command) {
        text_add_char(out, '(');
        render_fields(out, operation->entry, 0, NULL);
        text_add_char(out, ')');
    }
    text_add(out, operation->status ? " = " : " failed on the device with ");
    render_status(out, operation->status ? operation->status : operation_end(operation).status);
}

void incident_add_cause(struct text *out, const struct triggers *triggers,
                        const struct firing *firing)
{
    const struct nan_sighting *nan = &triggers->nan.first;

    if (firing->trigger == TRIGGER_NAN) {
        render_numbered(out, nan->launch, nan->kernel);
        text_printf(out, " wrote %s into ", nonfinite_name(nan->element.scalar, nan->bits));
        render_place(out, nan->argument, nan->element, (int64_t)nan->first);
    } else if (firing->trigger == TRIGGER_HANG) {
        add_name(out, firing->operation);
        text_add(out, " has not ended within ");
        text_add_duration(out, triggers->settings->on_hang_ns);
    } else {
        add_failure(out, firing->operation);
    }
}

static int by_id(const void *a, const void *b)
{
    return (*(struct operation *const *)a)->id < (*(struct operation *const *)b)->id ? -1 : 1;
}

/* On the heap, the oldest first. */
static const struct operation **in_flight(const struct triggers *triggers, size_t *count)
{
    const struct operation **all = map_sorted_values(&triggers->joiner.commands, by_id);

    *count = 0;
    for (size_t i = 0; i < triggers->joiner.commands.count; i++)
        if (operation_awaits_end(all[i]))
            all[(*count)++] = all[i];
    return all;
}

static const char *site_text(const struct incident *incident, uint32_t id)
{
    const struct site *site = sites_resolve(&incident->triggers->sites, id);

    return site ? site->text : "an unknown site";
}

static const char *site_of_event(const struct incident *incident, const struct event *event)
{
    return site_text(incident, (uint32_t)named_number(event, "site"));
}

/* NULL unless the cause is a command or an allocation. */
static const char *site_of_cause(const struct incident *incident)
{
    const struct operation *cause = incident->firing->operation;
    const struct event *event =
        cause->command ? cause->command : operation_part(cause, &create_schema);

    return event ? site_of_event(incident, event) : NULL;
}

static void add_commands(struct text *out, const struct incident *incident)
{
    size_t count;
    const struct operation **commands = in_flight(incident->triggers, &count);

    text_printf(out, "\nin flight: %zu command%s\n", count, plural(count));
    for (size_t i = 0; i < min_u64(count, MAX_LISTED); i++) {
        text_add(out, "    ");
        add_name(out, commands[i]);
        text_add(out, ", queued at ");
        text_add_moment(out, commands[i]->command->time);
        text_printf(out, " by pid %" PRId32 " from ", commands[i]->command->owner.pid);
        text_add_name(out, site_of_event(incident, commands[i]->command));
        text_add_char(out, '\n');
    }
    free(commands);
}

static void add_holdings(struct text *out, const struct incident *incident)
{
    struct triggers *triggers = incident->triggers;
    size_t count;
    struct holding *rows = holdings_listed(&triggers->holdings, &triggers->sites, &count);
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
        text_add_name(out, site_text(incident, rows[i].site));
        text_add_char(out, '\n');
    }
    free(rows);
}

void incident_add_text(struct text *out, const struct incident *incident)
{
    const struct text *log = &incident->kernel_log;
    const char *site = site_of_cause(incident);
    uint64_t lost = catalog_host_lost(&incident->triggers->catalog);

    text_printf(out, "%s: ", trigger_name(incident->firing->trigger));
    incident_add_cause(out, incident->triggers, incident->firing);
    if (site) {
        text_add(out, "\n    at ");
        text_add_name(out, site);
    }
    text_add_char(out, '\n');
    if (lost)
        text_printf(out, "\n%" PRIu64 " event%s lost before, so these lists may be wrong\n", lost,
                    lost == 1 ? " was" : "s were");
    add_commands(out, incident);
    add_holdings(out, incident);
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

static void add_json_commands(struct text *out, const struct incident *incident)
{
    size_t count;
    const struct operation **commands = in_flight(incident->triggers, &count);
    struct text name = {0};

    json_open(out, "in_flight", '[');
    for (size_t i = 0; i < count; i++) {
        name.length = 0;
        add_name(&name, commands[i]);
        json_open(out, NULL, '{');
        json_string(out, "name", text_string(&name));
        json_unsigned(out, "command", commands[i]->id);
        json_unsigned(out, "ts", commands[i]->command->time);
        json_signed(out, "pid", commands[i]->command->owner.pid);
        json_string(out, "site", site_of_event(incident, commands[i]->command));
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    text_free(&name);
    free(commands);
}

void incident_add_json(struct text *out, const struct incident *incident)
{
    struct triggers *triggers = incident->triggers;
    const struct operation *culprit = incident->firing->operation;
    size_t count;
    struct holding *rows = holdings_listed(&triggers->holdings, &triggers->sites, &count);
    struct text cause = {0};

    incident_add_cause(&cause, triggers, incident->firing);
    json_open(out, NULL, '{');
    json_unsigned(out, "version", INCIDENT_VERSION);
    json_string(out, "trigger", trigger_name(incident->firing->trigger));
    json_string(out, "cause", text_string(&cause));
    json_string(out, "site", site_of_cause(incident));
    json_unsigned(out, "ts", culprit->parts->event.time);
    json_unsigned(out, "lost", catalog_host_lost(&triggers->catalog));
    add_json_commands(out, incident);
    json_open(out, "allocations", '[');
    for (size_t i = 0; i < count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "site", site_text(incident, rows[i].site));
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
