// SPDX-License-Identifier: MIT
/* The records of calls, launches and transfers, which need their whole operation. */
#include "tool/analysis/report/records.h"
#include "tool/format/fields.h"
#include "tool/reader/lookup.h"
#include "util/alloc.h"

#include <inttypes.h>

#define MAX_BUFFER_TYPES 65536

static void add_error(struct listing *listing, const struct operation *operation,
                      const char *prefix, int64_t status)
{
    printer_colour(listing->printer, COLOUR_ERROR);
    text_add(out_of(listing), prefix);
    render_status(out_of(listing), operation_api(operation), status);
    printer_colour(listing->printer, COLOUR_NONE);
}

static void add_unfinished(struct listing *listing, const struct operation *operation)
{
    add_coloured(listing, COLOUR_WARNING,
                 operation->cut_short  ? "still pending"
                 : operation->doubtful ? "unfinished, or its end was lost"
                                       : "unfinished");
}

/* `site` may be 0. */
static void list_call(struct listing *listing, const struct operation *operation, uint32_t site)
{
    const struct event *entry = operation->entry, *exit = operation->exit;
    const struct event *first = entry ? entry : exit;
    struct text *out = out_of(listing);

    begin_record(listing, first);
    text_add(out, first->format->function);
    text_add_char(out, '(');
    if (entry)
        render_fields(out, entry, 0, NULL);
    text_add(out, entry ? ")" : "...)");
    /* An imported call has no status. */
    text_add(out, !exit || exit->format->field_count ? " = " : "");
    if (!exit) {
        add_unfinished(listing, operation);
    } else if (operation->status) {
        add_error(listing, operation, "", operation->status);
    } else if (exit->format->field_count) {
        const struct field *result = format_field(exit->format, "result");

        render_field(out, exit, result ? result : &exit->format->fields[0]);
        render_fields(out, exit, result ? 2 : 1, entry);
    }
    if (listing->options.times && entry && exit)
        listing->timed = operation;
    end_record_at(listing, first, site);
}

static bool queues_several(const struct operation *operation)
{
    const struct event *call = operation->entry ? operation->entry : operation->exit;

    return call && format_has_flag(call->format, CALL_QUEUES_SEVERAL);
}

static void add_overlap(struct text *out, struct chain_event chain)
{
    if (!chain.launches) {
        text_add(out, "no time of its own: it overlaps");
        return;
    }
    text_add_duration(out, chain.device_ns);
    text_printf(out, " for a chain of %" PRIu64 " launches that overlap", chain.launches);
}

static void add_outcome(struct listing *listing, const struct operation *operation, unsigned flags)
{
    struct text *out = out_of(listing);
    struct complete_event end = operation_end(operation);

    text_add(out, "; ");
    if (operation->status)
        add_error(listing, operation, "refused: ", operation->status);
    else if (end.status && end.status == operation_api(operation)->statuses.unexplained_failure)
        add_coloured(listing, COLOUR_ERROR, "failed on the device: status -1");
    else if (end.status)
        add_error(listing, operation,
                  end.bystander ? "in flight at " : "failed on the device: ", end.status);
    else if (flags & COMMAND_INTO_GRAPH)
        text_add(out, "captured into a graph");
    else if (operation_awaits_end(operation))
        add_unfinished(listing, operation);
    else if ((flags & COMMAND_IN_BATCH) && queues_several(operation))
        text_add(out, "one of several");
    else if (flags & COMMAND_IN_BATCH)
        text_printf(out, "in a %s", api_of_command(flags)->nouns.batch_in_text);
    else if (end.timed)
        text_add_duration(out, end.device_ns);
    else if (flags & COMMAND_OVERLAPS)
        add_overlap(out, operation_chain(operation));
    else
        text_add(out, "no device time");
    if (flags & COMMAND_NOT_SYNCED)
        text_add(out, " (--sync skipped: it depends on the program)");
}

/* The values that were recorded at one of `moments`; NULL if there are none, or none are wanted. */
static const struct values_event *values_to_show(const struct listing *listing,
                                                 const struct operation *operation,
                                                 uint64_t command, size_t argument,
                                                 unsigned moments, struct values_event *values)
{
    if (display_limit(&listing->display) == 0 || operation->status)
        return NULL;
    return operation_values(operation, command, argument, moments, values);
}

static void remember_type(struct listing *listing, const struct event *event,
                          const struct launch_argument *argument)
{
    uint64_t key = object_key(event, argument->object.object);
    struct element *element = map_get(&listing->buffer_types, key);

    if (!element && listing->buffer_types.count < MAX_BUFFER_TYPES) {
        element = xzalloc(sizeof *element);
        map_set(&listing->buffer_types, key, element);
    }
    if (element)
        *element = argument->parameter.element;
}

/* NULL unless the argument was hashed and the launch was accepted. */
static const struct digest_event *find_digest(const struct operation *operation,
                                              const struct launch_event *launch, size_t argument,
                                              unsigned when, struct digest_event *digest)
{
    return operation_digest(operation, launch->command, argument, when, digest) &&
                   (digest->flags & DIGEST_HASHED) && !operation->status
               ? digest
               : NULL;
}

static void add_argument(struct listing *listing, const struct launch_event *launch,
                         const struct launch_argument *argument, const struct values_event *values,
                         const struct digest_event *digest)
{
    struct text *out = out_of(listing);

    text_add(out, INDENT);
    render_declaration(out, &argument->parameter);
    text_add(out, "=<");
    render_argument(out, &listing->display, argument, values);
    render_inner_pointers(out, launch, argument->index);
    text_add_char(out, '>');
    if (digest)
        text_printf(out, " hash %016" PRIx64, digest->digest);
    text_add_char(out, '\n');
}

static void add_arguments(struct listing *listing, const struct operation *operation,
                          const struct event *event, const struct launch_event *launch)
{
    const struct display *display = &listing->display;
    unsigned moments = display_settings(display, SETTING_WHEN)->moments;
    bool show_const = display_settings(display, SETTING_SHOW_CONST)->show_const;
    const char *divider = INDENT "----\n";
    struct launch_argument argument = {0};
    struct digest_event digest_buffer;
    struct values_event values_buffer;

    while (launch_next_argument(display, launch, &argument)) {
        text_add(out_of(listing), argument.index ? "" : "\n");
        add_argument(listing, launch, &argument,
                     values_to_show(listing, operation, launch->command, argument.index,
                                    moments & MOMENT_BEFORE, &values_buffer),
                     find_digest(operation, launch, argument.index, moments & MOMENT_BEFORE,
                                 &digest_buffer));
        if (argument.kind == ARGUMENT_MEMORY)
            remember_type(listing, event, &argument);
    }
    for (argument = (struct launch_argument){0};
         launch_next_argument(display, launch, &argument);) {
        const struct values_event *values =
            values_to_show(listing, operation, launch->command, argument.index,
                           moments & MOMENT_AFTER, &values_buffer);
        const struct digest_event *digest =
            find_digest(operation, launch, argument.index, moments & MOMENT_AFTER, &digest_buffer);

        if ((!values && !digest) || argument.kind != ARGUMENT_MEMORY ||
            (argument.parameter.role == ROLE_INPUT && !show_const))
            continue;
        text_add(out_of(listing), divider);
        divider = "";
        add_argument(listing, launch, &argument, values, digest);
    }
}

static void list_launch(struct listing *listing, const struct operation *operation,
                        const struct event *event)
{
    struct text *out = out_of(listing);
    struct launch_event launch;

    event_decode(event, &launch);
    if (!filter_passes_launch(&listing->reader->filter, &launch))
        return;
    begin_record(listing, event);
    printer_colour(listing->printer, COLOUR_KERNEL);
    render_launch_name(out, &launch);
    printer_colour(listing->printer, COLOUR_NONE);
    render_launch_heading(out, &launch);
    text_add_char(out, '(');
    if (!listing->options.names_only)
        add_arguments(listing, operation, event, &launch);
    text_add_char(out, ')');
    add_outcome(listing, operation, launch.flags);
    text_add_variant(out, reader_variant(listing->reader, launch.signature));
    if (listing->reader->range) {
        text_add(out, " in ");
        text_add_name(out, listing->reader->range);
    }
    end_record_at(listing, event, launch.site);
}

static void add_side(struct listing *listing, uint8_t kind, int64_t number, uint64_t offset)
{
    if (kind == MEMORY_HOST)
        text_add(out_of(listing), "host memory");
    else
        render_memory(out_of(listing), kind, number, offset, false);
}

static struct element transfer_element(const struct listing *listing, const struct event *event,
                                       int64_t buffer)
{
    const struct settings *settings = display_settings(&listing->display, SETTING_TRANSFER_TYPE);
    const struct element *known = map_get(&listing->buffer_types, object_key(event, buffer));

    return known && !settings->text[SETTING_TRANSFER_TYPE] ? *known : settings->transfer_type;
}

/* Whether the call may return while the transfer still uses the host's memory. */
static bool is_non_blocking(const struct transfer_event *transfer)
{
    return (transfer->direction == DIRECTION_READ || transfer->direction == DIRECTION_WRITE ||
            transfer->direction == DIRECTION_MAP) &&
           !(transfer->flags & (COMMAND_BLOCKING | COMMAND_IN_BATCH | COMMAND_INTO_GRAPH));
}

static void list_transfer(struct listing *listing, const struct operation *operation,
                          const struct event *event)
{
    struct text *out = out_of(listing);
    struct transfer_event transfer;
    struct values_event values;

    event_decode(event, &transfer);

    bool reads = transfer.direction == DIRECTION_READ || transfer.direction == DIRECTION_MAP;

    begin_record(listing, event);
    render_number(out, style_of("direction"), transfer.direction, false);
    text_add_char(out, ' ');
    if (reads || transfer.direction == DIRECTION_COPY)
        add_side(listing, transfer.source_kind, transfer.source, transfer.source_offset);
    text_add(out, transfer.direction == DIRECTION_COPY ? " to " : "");
    if (!reads)
        add_side(listing, transfer.target_kind, transfer.target, transfer.target_offset);
    add_byte_count(out, transfer.bytes);
    if (values_to_show(listing, operation, transfer.command, 0, MOMENT_BEFORE | MOMENT_AFTER,
                       &values)) {
        text_add(out, " <");
        render_snapshot(out, &listing->display,
                        transfer_element(listing, event, reads ? transfer.source : transfer.target),
                        &values);
        text_add_char(out, '>');
    }
    add_outcome(listing, operation, transfer.flags);
    text_add(out, is_non_blocking(&transfer) ? " (non-blocking)" : "");
    end_record_at(listing, event, transfer.site);
}

static void list_command_buffer(struct listing *listing, const struct operation *operation,
                                const struct event *event)
{
    begin_record(listing, event);
    text_printf(out_of(listing), "run %s",
                queues_several(operation) ? "on several devices"
                                          : api_of_command(operation->flags)->nouns.batch_in_text);
    add_outcome(listing, operation, operation->flags);
    if (operation_awaits_end(operation) && !queues_several(operation))
        render_hang_advice(out_of(listing), event);
    end_record_at(listing, event, operation_site(operation));
}

/* For a completion whose launch was lost, or was listed earlier as still pending. */
static void list_lone_end(struct listing *listing, const struct operation *operation)
{
    const struct kernel_signature *signature =
        catalog_signature(listing->display.catalog, operation_end(operation).signature);

    if (!signature)
        return;
    begin_record(listing, operation->complete);
    text_add(out_of(listing), "an earlier launch of ");
    text_add_kernel(out_of(listing), signature->name);
    text_add(out_of(listing), " ended");
    add_outcome(listing, operation, 0);
    text_add_char(out_of(listing), '\n');
}

static bool is_command_buffer(const struct event *event)
{
    struct command_event command = {.kind = COMMAND_OTHER};

    if (event_is(event, &command_schema))
        event_decode(event, &command);
    return command.kind == COMMAND_BATCH;
}

/* The call that launches a batch has no command if --unroll-graphs has made calls for its parts. */
static bool is_unrolled(const struct operation *operation)
{
    return !operation->command && !operation->status && operation->entry &&
           operation->entry->format->row->class == CLASS_KERNEL &&
           operation_part(operation, &caller_schema);
}

static void list_unrolled(struct listing *listing, const struct operation *operation)
{
    begin_record(listing, operation->entry);
    text_printf(out_of(listing), "run %s node by node",
                operation_api(operation)->nouns.batch_in_text);
    end_record_at(listing, operation->entry, operation_site(operation));
}

/* Whether the operation is listed as a launch, a transfer, a batch, an allocation or a release. */
static bool has_own_form(const struct operation *operation)
{
    const struct event *command = operation->command;

    if (command && (event_is(command, &launch_schema) ||
                    (!operation->status &&
                     (event_is(command, &transfer_schema) || is_command_buffer(command)))))
        return true;
    return is_unrolled(operation) || operation_part(operation, &allocate_schema) ||
           operation_part(operation, &release_schema);
}

static bool has_gone_wrong(const struct operation *operation)
{
    return operation->status || (!operation->exit && !operation->doubtful);
}

static bool shows_call(struct listing *listing, const struct operation *operation)
{
    if (!operation->entry && !operation->exit)
        return false;
    return has_gone_wrong(operation) ||
           (!listing->options.brief &&
            (!has_own_form(operation) || filter_spells_out(&listing->reader->filter, operation)));
}

/* An operation shows its site once. Calls that only set things up show none. */
static uint32_t site_on_call(const struct operation *operation)
{
    return (operation->command || has_gone_wrong(operation) || operation_builds(operation)) &&
                   !has_own_form(operation)
               ? operation_site(operation)
               : 0;
}

void list_operation(struct listing *listing, const struct operation *operation)
{
    list_graph_entry(listing);
    if (operation->is_gap) {
        list_gap(listing, &operation->parts->event);
        return;
    }
    if (operation->command)
        listing->display.recorded =
            catalog_settings_of(listing->display.catalog, operation->command);
    if (operation_is_operator(operation))
        list_operator(listing, operation);
    if (listing->options.call_times && operation->entry && operation->exit)
        listing->timed = operation;
    if (shows_call(listing, operation))
        list_call(listing, operation, site_on_call(operation));
    if (operation->complete && !operation->command)
        list_lone_end(listing, operation);
    if (is_unrolled(operation))
        list_unrolled(listing, operation);
    for (const struct part *part = operation->parts; part; part = part->next) {
        const struct event *event = &part->event;

        if (event_is(event, &launch_schema))
            list_launch(listing, operation, event);
        else if (event_is(event, &transfer_schema) && !operation->status)
            list_transfer(listing, operation, event);
        else if (is_command_buffer(event) && !operation->status)
            list_command_buffer(listing, operation, event);
        else if (!event->format->function)
            list_event(listing, event);
    }
    listing->timed = NULL;
    printer_pause(listing->printer);
}
