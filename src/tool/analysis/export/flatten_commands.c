// SPDX-License-Identifier: MIT
/* The records of calls, launches, transfers and other commands. */
#include "tool/analysis/export/flatten.h"

#include "shared/events/commands.h"
#include "tool/analysis/export/clean.h"
#include "tool/format/fields.h"
#include "util/alloc.h"

enum room {
    ROOM_NAME,
    ROOM_ERROR,
    ROOM_FIRST,
    ROOM_SECOND,
    ROOM_THIRD,
    ROOM_RANGE
};

static enum outcome without_end(const struct operation *operation)
{
    return operation->cut_short || operation->doubtful ? OUTCOME_UNKNOWN : OUTCOME_UNFINISHED;
}

static const char *status_text(struct flattener *flattener, const struct operation *operation,
                               int64_t status)
{
    struct text *room = flattener_room(flattener, ROOM_ERROR);

    render_status(room, operation_api(operation), status);
    return text_string(room);
}

/* A trace names its own fields, so even what is rendered safely may not be clean. */
static const char *cleaned(struct flattener *flattener, enum room room, struct text *text)
{
    return clean_string(flattener_room(flattener, room), text_string(text));
}

static const char *results_of(struct flattener *flattener, const struct operation *operation)
{
    struct text *out = &flattener->raw;

    if (!operation->exit || operation->status || operation->exit->format->field_count < 2)
        return "";
    out->length = 0;
    render_fields(out, operation->exit, 1, operation->entry);
    return out->length ? cleaned(flattener, ROOM_THIRD, out) + strlen(", ") : "";
}

static bool is_host_wait(const struct event *event)
{
    struct command_event command = {.kind = COMMAND_OTHER};

    if (event_is(event, &command_schema))
        event_decode(event, &command);
    return command.kind == COMMAND_HOST_WAIT;
}

static void give_call(struct flattener *flattener, const struct operation *operation, bool has_work)
{
    const struct event *entry = operation->entry, *exit = operation->exit;
    struct text *arguments = flattener_room(flattener, ROOM_FIRST), api = {0};

    render_fields(arguments, entry, 0, NULL);

    struct call_record call = {
        .actor = flattener_actor(flattener, entry),
        .start_ns = entry->time,
        .duration_ns = exit ? exit->time - min_u64(entry->time, exit->time) : ABSENT,
        .correlation = operation->command ? operation->id : ABSENT,
        .has_work = has_work,
        .outcome = operation->status ? OUTCOME_FAILED
                   : exit            ? OUTCOME_FINISHED
                                     : without_end(operation),
        .api = clean_string(&api, entry->format->system),
        .name = clean_string(flattener_room(flattener, ROOM_NAME), entry->format->function),
        .arguments = cleaned(flattener, ROOM_SECOND, arguments),
        .results = results_of(flattener, operation),
        .error = operation->status ? status_text(flattener, operation, operation->status) : NULL,
    };

    flattener->sink->methods->call(flattener->sink, &call);
    text_free(&api);
}

static struct work_record begin_work(struct flattener *flattener, const struct operation *operation,
                                     const struct event *event, unsigned flags)
{
    struct complete_event end = operation_end(operation);
    struct work_record work = {
        .actor = flattener_actor(flattener, event),
        .correlation = operation->command ? operation->id : end.command,
        .queued_ns = operation->command ? operation->parts->event.time : ABSENT,
        .start_ns = ABSENT,
        .device_ns = ABSENT,
        .queue = OBJECT_UNKNOWN,
        .flags = flags,
        .has_call = operation->entry && event == operation->command,
        .outcome = end.status                             ? OUTCOME_FAILED
                   : operation->complete                  ? OUTCOME_FINISHED
                   : operation->flags & COMMAND_UNWATCHED ? OUTCOME_UNKNOWN
                                                          : without_end(operation),
        .number = ABSENT,
        .work_items = ABSENT,
        .grid = "",
    };

    if (end.status)
        work.error = end.status == operation_api(operation)->statuses.unexplained_failure
                         ? "status -1"
                         : status_text(flattener, operation, end.status);
    if (operation->complete && end.timed) {
        uint64_t seen = operation->complete->time;

        work.start_ns = seen - min_u64(seen, end.age_ns + end.device_ns);
        work.start_ns = max_u64(work.start_ns, operation->command ? operation->command->time : 0);
        work.device_ns = flags & COMMAND_IN_BATCH ? ABSENT : end.device_ns;
    }
    return work;
}

static void give_work(struct flattener *flattener, const struct work_record *work)
{
    flattener->sink->methods->work(flattener->sink, work);
}

static void add_word(struct text *out, const char *word)
{
    text_add_clean(out, word, strlen(word));
    text_add_char(out, '\0');
}

static const char *take_word(const char **words)
{
    const char *word = *words;

    *words += strlen(word) + 1;
    return word;
}

static uint64_t buffer_key(const struct operation *operation, int64_t buffer)
{
    return ~((uint64_t)operation->command->owner.process << 40 ^ (uint64_t)buffer);
}

static void remember_type(struct flattener *flattener, uint64_t key, struct element element)
{
    flattener->buffer_types[hash_slot(key, REMEMBERED_TYPES - 1)].key = key;
    flattener->buffer_types[hash_slot(key, REMEMBERED_TYPES - 1)].element = element;
}

static struct element type_of_buffer(const struct flattener *flattener, uint64_t key)
{
    const struct settings *settings = display_settings(&flattener->display, SETTING_TRANSFER_TYPE);
    size_t slot = hash_slot(key, REMEMBERED_TYPES - 1);

    return flattener->buffer_types[slot].key == key && !settings->text[SETTING_TRANSFER_TYPE]
               ? flattener->buffer_types[slot].element
               : settings->transfer_type;
}

/* Four strings for each argument go into one room, which may move until the last is there. */
static void add_arguments(struct flattener *flattener, const struct operation *operation,
                          const struct launch_event *launch, struct work_record *work)
{
    struct text *out = flattener_room(flattener, ROOM_SECOND);
    const struct display *display = &flattener->display;
    struct launch_argument argument = {0};
    struct values_event values;

    for (; launch_next_argument(display, launch, &argument); work->argument_count++) {
        if (argument.kind == ARGUMENT_MEMORY)
            remember_type(flattener, buffer_key(operation, argument.object.object),
                          argument.parameter.element);
        add_word(out, argument.parameter.type);
        add_word(out, argument.parameter.name);
        render_argument(
            out, display, &argument,
            operation_values(operation, launch->command, argument.index, MOMENT_BEFORE, &values));
        render_inner_pointers(out, launch, argument.index);
        text_add_char(out, '\0');
        if (argument.kind == ARGUMENT_MEMORY &&
            operation_values(operation, launch->command, argument.index, MOMENT_AFTER, &values))
            render_argument(out, display, &argument, &values);
        text_add_char(out, '\0');
    }
    if (work->argument_count > flattener->argument_capacity) {
        flattener->argument_capacity = work->argument_count;
        flattener->arguments =
            xrealloc(flattener->arguments, work->argument_count * sizeof *flattener->arguments);
    }

    const char *words = out->data;

    for (size_t i = 0; i < work->argument_count; i++) {
        struct argument_record *record = &flattener->arguments[i];

        record->type = take_word(&words);
        record->name = take_word(&words);
        record->value = take_word(&words);
        record->after = take_word(&words);
        record->after = *record->after ? record->after : NULL;
    }
    work->arguments = flattener->arguments;
}

static void give_unqueued(struct flattener *flattener, const struct event *event,
                          const struct work_record *work)
{
    struct note_record note = flattener_note(flattener, event, NOTE_UNQUEUED, work->name);
    struct text *text = flattener_room(flattener, ROOM_THIRD);

    text_printf(text, "%s: %s%s(",
                work->flags & COMMAND_INTO_GRAPH ? "captured into a graph" : "refused", work->name,
                work->grid);
    for (size_t i = 0; i < work->argument_count; i++)
        text_printf(text, "%s%s=<%s>", i ? ", " : "", work->arguments[i].name,
                    work->arguments[i].value);
    text_add_char(text, ')');
    note.text = text_string(text);
    note.correlation = work->correlation;
    flattener_give_note(flattener, &note);
}

static void give_launch(struct flattener *flattener, const struct operation *operation,
                        const struct event *event)
{
    struct text *text = flattener_room(flattener, ROOM_FIRST);
    struct launch_event launch;

    event_decode(event, &launch);
    if (!filter_passes_launch(&flattener->reader->filter, &launch))
        return;

    struct work_record work = begin_work(flattener, operation, event, launch.flags);
    struct grid grid = launch_grid(&launch);

    render_grid(text, &grid);
    work.kind = WORK_LAUNCH;
    work.name = clean_string(flattener_room(flattener, ROOM_NAME), span_string(launch.kernel));
    work.queue = launch.queue;
    work.site = flattener_site(flattener, launch.site);
    if (flattener->reader->range)
        work.range = clean_string(flattener_room(flattener, ROOM_RANGE), flattener->reader->range);
    work.number = launch.number;
    work.work_items = work_items_of(launch.global);
    work.grid = text_string(text);
    add_arguments(flattener, operation, &launch, &work);
    if (operation_was_queued(operation))
        give_work(flattener, &work);
    else
        give_unqueued(flattener, event, &work);
}

static const char *name_in(const char *style, uint64_t value)
{
    const char *name = name_of_value(style_of(style)->names, NULL, (int64_t)value);

    return name ? name : "unknown";
}

static const char *side_text(struct text *room, uint8_t kind, int64_t object, uint64_t offset)
{
    if (kind == MEMORY_HOST)
        return "host";
    render_memory(room, kind, object, offset, false);
    return text_string(room);
}

static void give_transfer(struct flattener *flattener, const struct operation *operation,
                          const struct event *event)
{
    struct transfer_event transfer;
    struct values_event values;

    event_decode(event, &transfer);

    struct work_record work = begin_work(flattener, operation, event, transfer.flags);

    work.kind = WORK_TRANSFER;
    work.name = name_in("direction", transfer.direction);
    work.queue = transfer.queue;
    work.site = flattener_site(flattener, transfer.site);
    work.bytes = transfer.bytes;
    work.host_memory = name_in("host_memory", transfer.host_memory);
    work.source = side_text(flattener_room(flattener, ROOM_FIRST), transfer.source_kind,
                            transfer.source, transfer.source_offset);
    work.target = side_text(flattener_room(flattener, ROOM_SECOND), transfer.target_kind,
                            transfer.target, transfer.target_offset);
    if (operation_values(operation, transfer.command, 0, MOMENT_BEFORE | MOMENT_AFTER, &values)) {
        struct text *text = flattener_room(flattener, ROOM_THIRD);
        int64_t buffer = transfer.target_kind == MEMORY_HOST ? transfer.source : transfer.target;

        render_snapshot(text, &flattener->display,
                        type_of_buffer(flattener, buffer_key(operation, buffer)), &values);
        work.values = text_string(text);
    }
    give_work(flattener, &work);
}

static void give_other(struct flattener *flattener, const struct operation *operation,
                       const struct event *event)
{
    struct command_event command;

    event_decode(event, &command);

    struct work_record work = begin_work(flattener, operation, event, command.flags);

    work.kind = command.kind == COMMAND_BATCH ? WORK_BATCH : WORK_OTHER;
    work.name = command.kind == COMMAND_BATCH ? api_of_command(command.flags)->nouns.batch
                                              : name_in("command_kind", command.kind);
    work.queue = command.queue;
    work.site = flattener_site(flattener, command.site);
    give_work(flattener, &work);
}

/* The launch was overwritten, precedes the place, or has been given as of unknown outcome. */
static void give_lone_end(struct flattener *flattener, const struct operation *operation)
{
    const struct kernel_signature *signature =
        catalog_signature(&flattener->reader->catalog, operation_end(operation).signature);

    if (!signature)
        return;

    struct work_record work = begin_work(flattener, operation, operation->complete, 0);

    work.kind = WORK_LAUNCH;
    work.name = clean_string(flattener_room(flattener, ROOM_NAME), signature->name);
    give_work(flattener, &work);
}

void flatten_commands(struct flattener *flattener, const struct operation *operation)
{
    bool has_work = operation_was_queued(operation) && !is_host_wait(operation->command);

    if (operation->command)
        flattener->display.recorded =
            catalog_settings_of(&flattener->reader->catalog, operation->command);
    if (operation->entry)
        give_call(flattener, operation, has_work);
    if (operation->complete && !operation->command)
        give_lone_end(flattener, operation);
    for (const struct part *part = operation->parts; part && operation->command;
         part = part->next) {
        if (event_is(&part->event, &launch_schema))
            give_launch(flattener, operation, &part->event);
        else if (event_is(&part->event, &transfer_schema) && has_work)
            give_transfer(flattener, operation, &part->event);
        else if (event_is(&part->event, &command_schema) && has_work)
            give_other(flattener, operation, &part->event);
    }
}
