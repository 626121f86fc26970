// SPDX-License-Identifier: MIT
#include "tool/reader/filter.h"

#include "shared/base/list.h"
#include "shared/events/levels.h"
#include "tool/options/events.h"
#include "tool/reader/lookup.h"
#include "tracedat/device_format.h"
#include "tracedat/point_format.h"
#include "util/alloc.h"

#include <fnmatch.h>
#include <stdlib.h>

static bool wants_channel(const struct filter *filter, const char *channel)
{
    for (struct list list = {.rest = filter->messages.channels}; list_next(&list, ",");)
        if (channel_matches(list.item, channel))
            return true;
    return !filter->messages.channels;
}

void filter_select_messages(struct filter *filter, struct message_selection messages)
{
    const struct settings *settings = filter->settings;

    filter->messages = messages;
    filter->is_active = settings->text[SETTING_EVENTS] || selection_limits_launches(settings) ||
                        settings->text[SETTING_ITEMS] || settings->critical_only ||
                        messages.channels || messages.levels;
    filter->device_kinds =
        wants_channel(filter, DEVICE_CHANNEL) ? device_kinds_wanted(settings) : 0;
}

/* A gap is shown if anything of its channel is. */
static bool passes_message(struct filter *filter, const struct point *point, bool is_gap)
{
    int level = LEVEL_MAX;

    levels_find(filter->messages.levels, point->channel, &level);

    bool passes = (is_gap ? 0 : point->level) <= level && wants_channel(filter, point->channel) &&
                  selection_has_logs(filter->settings);

    filter->messages_passed += passes && !is_gap;
    return passes;
}

static bool passes_device_point(struct filter *filter, const struct event *event)
{
    struct device_origin origin = event_origin(event);
    const struct kernel_signature *signature = catalog_signature(filter->catalog, origin.signature);
    int level = LEVEL_MAX;

    levels_find(filter->messages.levels, DEVICE_CHANNEL, &level);

    bool passes =
        event_device_kind(event) < filter->device_kinds && event->format->point.level <= level &&
        device_item_is_wanted(filter->settings, origin.item) &&
        (!signature || selection_has_launch(filter->settings, signature->name, origin.launch));

    filter->messages_passed += passes;
    return passes;
}

bool term_names_event(const char *term, const struct format *format)
{
    char system[LIST_ITEM_MAX + 1];
    size_t length = min_u64(strcspn(term, ":/"), LIST_ITEM_MAX);

    if (*term == '/')
        return events_regex_matches(term, format->name);
    *(char *)mempcpy(system, term, length) = '\0';
    return strcmp(term, "all") == 0 || fnmatch(term, format->name, 0) == 0 ||
           fnmatch(term, format->system, 0) == 0 ||
           (term[length] && fnmatch(system, format->system, 0) == 0 &&
            fnmatch(term + length + 1, format->name, 0) == 0);
}

static bool passes_foreign(struct filter *filter, const struct format *format)
{
    const char *events = filter->settings->text[SETTING_EVENTS];
    struct call_selection *selection = events ? map_get(&filter->calls, format->id + 1u) : NULL;

    if (events && !selection) {
        map_set(&filter->calls, format->id + 1u, selection = xzalloc(sizeof *selection));
        selection->succeeded = events[strspn(events, " ,")] == '!';
        for (struct list list = {.rest = events}; list_next(&list, ",");)
            if (term_names_event(list.item + (list.item[0] == '!'), format))
                selection->succeeded = list.item[0] != '!';
    }
    return !events || selection->succeeded;
}

bool filter_passes_standalone(struct filter *filter, const struct event *event)
{
    if (!filter->is_active)
        return true;
    if (format_is_device_point(event->format))
        return passes_device_point(filter, event);
    if (!event_is_from_system(event))
        return passes_message(filter, &event->format->point, false);

    bool passes = passes_foreign(filter, event->format);

    filter->calls_passed += passes;
    return passes;
}

/* A function of the class that the command implies, for one whose call is missing or unknown. */
static const char *stand_in_for(const struct event *command)
{
    enum function_class class = !command                              ? CLASS_KERNEL
                                : event_is(command, &transfer_schema) ? CLASS_TRANSFER
                                : named_number(command, "kind") == COMMAND_HOST_WAIT ? CLASS_SYNC
                                                                                     : CLASS_KERNEL;

    for (size_t i = 0; class != CLASS_KERNEL && i < DEFAULT_API->function_count; i++)
        if (DEFAULT_API->functions[i].class == class)
            return DEFAULT_API->functions[i].name;
    return DEFAULT_API->usual_launch;
}

static struct call_selection selection_of(struct filter *filter, const struct operation *operation)
{
    const struct event *call = operation->entry ? operation->entry : operation->exit;
    bool is_known = call && (!operation->command || call->format->row->name);
    const char *function = is_known ? call->format->function : stand_in_for(operation->command);
    uint64_t key = is_known ? call->format->id + 1u : (uintptr_t)function;
    struct call_selection *selection = map_get(&filter->calls, key);

    if (!selection) {
        selection = xzalloc(sizeof *selection);
        *selection = selection_of_call(filter->settings, function);
        map_set(&filter->calls, key, selection);
    }
    return *selection;
}

bool filter_passes_launch(const struct filter *filter, const struct launch_event *launch)
{
    return selection_has_launch(filter->settings, span_string(launch->kernel), launch->number);
}

const struct part *filter_next_launch(const struct filter *filter,
                                      const struct operation *operation, const struct part *after,
                                      struct launch_event *launch)
{
    if (!operation_was_queued(operation))
        return NULL;
    for (const struct part *part = after ? after->next : operation->parts; part;
         part = part->next) {
        if (!event_is(&part->event, &launch_schema))
            continue;
        event_decode(&part->event, launch);
        if (filter_passes_launch(filter, launch))
            return part;
    }
    return NULL;
}

static bool depends_on_number(const struct settings *settings)
{
    return settings->text[SETTING_LAUNCH] || settings->text[SETTING_KERNEL_FILTER];
}

/* For a launch's end without the launch. It tells the kernel's name, but not the number. */
static bool passes_unmatched_end(struct filter *filter, const struct operation *operation)
{
    const struct settings *settings = filter->settings;
    struct complete_event end = operation_end(operation);
    const struct kernel_signature *signature = catalog_signature(filter->catalog, end.signature);

    if (map_get(&filter->pending, end.command)) {
        map_set(&filter->pending, end.command, NULL);
        return true;
    }
    return signature && selection_of(filter, operation).succeeded && !depends_on_number(settings) &&
           selection_has_kernel(settings, signature->name);
}

static bool passes_offload(struct filter *filter, const struct event *event)
{
    struct call_selection selection = selection_of_offloads(filter->settings);
    struct offload_end_event end = {0};

    if (event_is(event, &offload_end_schema))
        event_decode(event, &end);

    bool passes = end.status ? selection.failed : selection.succeeded;

    filter->calls_passed += passes;
    return passes;
}

/* An operator is selected as a launch is. */
static bool passes_operator(struct filter *filter, const struct operation *operation)
{
    struct operator_event begun;

    event_decode(&operation->parts->event, &begun);

    bool passes = selection_has_launch(filter->settings, span_string(begun.kernel), begun.number);

    filter->launches_passed += passes;
    passes = passes && selection_of(filter, operation).succeeded;
    filter->calls_passed += passes;
    return passes;
}

static bool has_failed(const struct operation *operation)
{
    return operation->status != 0 || operation_end(operation).status != 0;
}

/* Where hangs are watched for, a launch that is not selected is recorded as a bare command. */
static bool is_launch_left_out(const struct filter *filter, const struct operation *operation)
{
    return selection_limits_launches(filter->settings) && operation->entry && operation->command &&
           event_is(operation->command, &command_schema) &&
           named_number(operation->command, "kind") == COMMAND_OTHER &&
           settings_watch_for_hangs(&filter->catalog->recorded) &&
           operation->entry->format->row->class == CLASS_KERNEL;
}

bool filter_passes(struct filter *filter, const struct operation *operation)
{
    uint64_t launches = 0, passed = 0;
    struct message message;

    if (!filter->is_active)
        return true;
    if (operation->is_gap && format_is_device_point(operation->parts->event.format))
        return true;
    if (message_open(&message, &operation->parts->event)) {
        bool wanted = passes_message(filter, message.point, operation->is_gap);

        message_close(&message);
        return wanted;
    }
    if (operation->is_gap)
        return true;
    if (is_launch_left_out(filter, operation))
        return false;
    if (event_is(&operation->parts->event, &operator_schema))
        return passes_operator(filter, operation);
    if (event_is_offload(&operation->parts->event))
        return passes_offload(filter, &operation->parts->event);
    if (!operation->entry && !operation->exit && !operation->command)
        return operation->complete ? passes_unmatched_end(filter, operation)
                                   : event_is(&operation->parts->event, &warning_schema) ||
                                         event_is(&operation->parts->event, &fault_schema);
    for (const struct part *part = operation->parts; part; part = part->next) {
        struct launch_event launch;

        if (!event_is(&part->event, &launch_schema))
            continue;
        event_decode(&part->event, &launch);
        launches++;
        passed += filter_passes_launch(filter, &launch);
    }
    filter->launches_passed += passed;

    struct call_selection selection = selection_of(filter, operation);

    bool passes =
        has_failed(operation) ? selection.failed : selection.succeeded && (!launches || passed);

    if (passes && launches && operation->cut_short && depends_on_number(filter->settings))
        map_set(&filter->pending, operation->id, filter);
    filter->calls_passed += passes;
    return passes;
}

bool filter_lists_launches(struct filter *filter, const struct operation *operation)
{
    return !filter->is_active || selection_of(filter, operation).succeeded;
}

bool filter_spells_out(struct filter *filter, const struct operation *operation)
{
    return selection_of(filter, operation).spelled_out;
}

void filter_free(struct filter *filter)
{
    map_free(&filter->calls, free);
    map_free(&filter->pending, NULL);
}
