// SPDX-License-Identifier: MIT
/* A trace as JSON lines: one for each stored event, and one for each gap. */
#include "tool/analysis/report/report.h"
#include "tool/analysis/report/site_members.h"
#include "tool/format/fields.h"
#include "tool/format/message.h"
#include "tool/format/values.h"
#include "tool/output/json.h"
#include "tool/reader/lookup.h"
#include "tool/reader/process_ranks.h"
#include "tracedat/context.h"
#include "tracedat/foreign_text.h"
#include "tracedat/packed_fields.h"
#include "util/alloc.h"

#include <math.h>
#include <stdlib.h>

/* json-c has a type named json_bool, and tool/output/json.h has a function of that name. */
#define json_bool json_c_bool
#include <json-c/json.h>
#undef json_bool

struct held_line {
    uint64_t index;
    struct text text;
};

struct json_lines {
    struct printer *printer;
    struct site_members sites;
    struct process_ranks ranks;
    struct display display;
    struct text scratch;
    struct message_plans plans;
    struct held_line *held; /* a heap, by index */
    size_t held_count, held_capacity;
};

/* JSON has no number for an infinity or a NaN, so those are strings. */
static void add_real(struct text *out, const char *key, double value, bool is_foreign)
{
    json_key(out, key);
    text_add(out, isfinite(value) ? "" : "\"");
    if (is_foreign)
        text_add_real(out, value);
    else
        render_scalar(out, SCALAR_DOUBLE, &value);
    text_add(out, isfinite(value) ? "" : "\"");
}

static void add_integer(struct text *out, const char *key, uint64_t number, bool is_signed)
{
    if (is_signed)
        json_signed(out, key, (int64_t)number);
    else
        json_unsigned(out, key, number);
}

static void add_hex(struct text *out, const char *key, struct span bytes)
{
    json_open(out, key, '"');
    text_add_hex(out, bytes, "");
    text_add_char(out, '"');
}

static void add_parsed(struct text *out, const char *key, json_object *value);

static void add_members(struct text *out, json_object *object)
{
    struct json_object_iterator end = json_object_iter_end(object);

    for (struct json_object_iterator at = json_object_iter_begin(object);
         !json_object_iter_equal(&at, &end); json_object_iter_next(&at))
        add_parsed(out, json_object_iter_peek_name(&at), json_object_iter_peek_value(&at));
}

/* JSON from a trace is parsed and written anew, so that a bad file cannot break the output. */
static void add_parsed(struct text *out, const char *key, json_object *value)
{
    json_type type = json_object_get_type(value);

    if (type == json_type_object) {
        json_open(out, key, '{');
        add_members(out, value);
        text_add_char(out, '}');
    } else if (type == json_type_array) {
        json_open(out, key, '[');
        for (size_t i = 0; i < json_object_array_length(value); i++)
            add_parsed(out, NULL, json_object_array_get_idx(value, i));
        text_add_char(out, ']');
    } else if (type == json_type_string) {
        json_chars(out, key, json_object_get_string(value),
                   (size_t)json_object_get_string_len(value));
    } else if (type == json_type_double) {
        add_real(out, key, json_object_get_double(value), true);
    } else {
        json_key(out, key);
        text_add(out, value ? json_object_get_string(value) : "null");
    }
}

static bool parse(struct span text, json_object **value)
{
    char *copy = xasprintf("%.*s", (int)text.size, (const char *)text.data);
    enum json_tokener_error problem;

    *value = json_tokener_parse_verbose(copy, &problem);
    free(copy);
    return problem == json_tokener_success;
}

static void add_foreign_field(struct text *out, const struct event *event,
                              const struct foreign_field *field)
{
    struct datum datum = foreign_value(event, field);
    json_object *parsed;

    if (datum.kind == DATUM_NUMBER) {
        add_integer(out, field->name, datum.number, field->is_signed);
    } else if (datum.kind == DATUM_REAL) {
        add_real(out, field->name, datum_real(datum), true);
    } else if (datum.kind == DATUM_NONE) {
        json_string(out, field->name, NULL);
    } else if (datum.kind == DATUM_BYTES) {
        add_hex(out, field->name, datum.bytes);
    } else if (datum.kind == DATUM_ARRAY) {
        json_open(out, field->name, '[');
        for (size_t i = 0; i < datum_count(field, datum); i++)
            add_integer(out, NULL, datum_element(event, field, datum, i), field->is_signed);
        text_add_char(out, ']');
    } else if (datum.kind == DATUM_JSON && parse(datum.bytes, &parsed)) {
        add_parsed(out, field->name, parsed);
        json_object_put(parsed);
    } else {
        json_chars(out, field->name, datum.bytes.data, datum.bytes.size);
    }
}

void foreign_add_json_fields(struct text *out, const struct event *event)
{
    struct field_walk walk = field_walk_start(event);

    for (const struct foreign_field *field; (field = field_walk_next(&walk));)
        add_foreign_field(out, event, field);
}

/* The extra keys that the line of an imported event had. */
static void add_imported_keys(struct text *out, const struct event *event)
{
    const struct foreign_field *field = event->format->foreign->more_field;
    json_object *object = NULL;

    if (field && field->kind == DATUM_STRING && parse(foreign_value(event, field).bytes, &object) &&
        json_object_is_type(object, json_type_object))
        add_members(out, object);
    json_object_put(object);
}

static void add_array(struct text *out, const struct field *field, struct span bytes)
{
    size_t size = field->style->element_size;

    json_open(out, field->name, '[');
    for (size_t at = 0; at + size <= bytes.size; at += size) {
        const uint8_t *element = (const uint8_t *)bytes.data + at;

        if (field->is_signed || field->style->kind == STYLE_OBJECT)
            json_signed(out, NULL, load_signed(element, size));
        else
            json_unsigned(out, NULL, load_unsigned(element, size));
    }
    text_add_char(out, ']');
}

static void add_wide_string(struct text *out, const char *key, struct span characters)
{
    struct text string = {0};

    render_wide_string(&string, characters, SIZE_MAX);
    json_string(out, key, characters.size ? text_string(&string) : NULL);
    text_free(&string);
}

static void add_field(struct text *out, const struct event *event, const struct field *field)
{
    enum style_kind kind = field->style->kind;
    struct span bytes = event_bytes(event, field);

    if (field->value == VALUE_DOUBLE || field->value == VALUE_LONG_DOUBLE) {
        add_real(out, field->name, (double)message_real(event, field), false);
    } else if (field->value == VALUE_WIDE_STRING) {
        add_wide_string(out, field->name, bytes);
    } else if (field->span < 0) {
        add_integer(out, field->name, event_number(event, field), field->is_signed);
    } else if (kind == STYLE_STRING && bytes.size == 0) {
        json_string(out, field->name, NULL);
    } else if (kind == STYLE_STRING) {
        json_chars(out, field->name, bytes.data, strnlen(bytes.data, bytes.size));
    } else if (kind == STYLE_STRINGS) {
        json_strings(out, field->name, bytes);
    } else if (kind == STYLE_BYTES || kind == STYLE_ANSWER) {
        add_hex(out, field->name, bytes);
    } else {
        add_array(out, field, bytes);
    }
}

static void add_layout(struct text *out, const struct struct_layout *layout)
{
    char element[ELEMENT_NAME_BYTES];

    json_open(out, "struct", '{');
    json_unsigned(out, "size", layout->size);
    json_open(out, "members", '[');
    for (size_t i = 0; i < layout->count; i++) {
        const struct struct_member *member = &layout->members[i];

        json_open(out, NULL, '{');
        json_string(out, "name", member->name);
        json_unsigned(out, "offset", member->offset);
        json_string(out, "element", element_name(member->element, element));
        json_unsigned(out, "count", member->count);
        text_add_char(out, '}');
    }
    text_add(out, "]}");
}

/* Adds "args" to the fields, and leaves the whole launch on one line in the scratch text. */
static void add_launch(struct json_lines *lines, struct text *out, const struct event *event)
{
    struct text *line = &lines->scratch;
    struct launch_argument argument = {0};
    struct launch_event launch;

    lines->display.recorded = catalog_settings_of(lines->display.catalog, event);
    event_decode(event, &launch);
    render_launch_name(line, &launch);
    render_launch_heading(line, &launch);
    text_add_char(line, '(');
    json_open(out, "args", '[');
    while (launch_next_argument(&lines->display, &launch, &argument)) {
        text_add(line, argument.index ? ", " : "");
        text_add_name(line, argument.parameter.name);
        text_add(line, "=<");

        size_t start = line->length;

        render_argument(line, &lines->display, &argument, NULL);
        render_inner_pointers(line, &launch, argument.index);
        json_open(out, NULL, '{');
        json_string(out, "name", argument.parameter.name);
        json_string(out, "type", argument.parameter.type);
        json_chars(out, "value", line->data + start, line->length - start);
        if (argument.parameter.layout.size)
            add_layout(out, &argument.parameter.layout);
        text_add_char(out, '}');
        text_add_char(line, '>');
    }
    text_add_char(out, ']');
    text_add_char(line, ')');
}

static void add_device_times(struct text *out, const struct event *event)
{
    struct complete_event end;

    event_decode(event, &end);
    if (end.timed) {
        json_unsigned(out, "start_ns", event->time - end.age_ns - end.device_ns);
        json_unsigned(out, "end_ns", event->time - end.age_ns);
    }
}

static void begin_line(struct text *out, const struct event *event)
{
    json_open(out, NULL, '{');
    json_unsigned(out, "ts", event->time);
    json_unsigned(out, "cpu", event_cpu(event));
    if (*event_instance_name(event))
        json_string(out, "instance", event->instance->name);
}

static void add_gap(struct text *out, const struct event *event)
{
    begin_line(out, event);
    json_unsigned(out, "lost", event->lost);
    if (event->lost_uncounted)
        json_bool(out, "or_more", true);
    text_add(out, "}\n");
}

static void add_point(struct text *out, const struct point *point)
{
    static const char *const kinds[POINT_DEVICE] = {"log",   "data", "event",    "counter",
                                                    "begin", "end",  "assertion"};

    json_string(out, "kind", point->kind >= POINT_DEVICE ? DEVICE_CHANNEL : kinds[point->kind]);
    json_signed(out, "level", point->level);
    json_string(out, "file", point->line ? point->file : NULL);
    json_unsigned(out, "line", point->line);
}

static void add_device_origin(struct json_lines *lines, struct text *out, const struct event *event)
{
    struct device_origin origin = event_origin(event);
    const struct kernel_signature *signature =
        catalog_signature(lines->display.catalog, origin.signature);

    json_kernel(out, "kernel", signature ? signature->name : NULL);
    if (origin.clock_ns)
        json_unsigned(out, "device_ts", event_device_time(event));
    else
        json_bool(out, "untimed", true);
}

static void add_context(struct text *out, struct event_context context)
{
    if (context.flags)
        json_unsigned(out, "common_flags", context.flags);
    if (context.preempt_count)
        json_unsigned(out, "common_preempt_count", context.preempt_count);
}

static void write_event(struct json_lines *lines, struct text *out, const struct event *stored)
{
    struct message message;
    bool is_message = message_open(&message, stored);
    const struct event *event = is_message ? &message.event : stored;
    const struct format *format = event->format;
    int64_t rank = process_ranks_find(&lines->ranks, lines->display.catalog, event);

    begin_line(out, event);
    json_signed(out, "pid", event->owner.pid);
    json_signed(out, "tid", event->owner.tid);
    json_string(out, "comm", event_comm(event));
    add_context(out, context_of(event));
    json_string(out, "system", format->system);
    json_string(out, "event", format->name);
    json_open(out, "fields", '{');
    for (size_t i = 0; i < format->field_count; i++)
        add_field(out, event, &format->fields[i]);
    lines->scratch.length = 0;
    if (event_is_foreign(event)) {
        foreign_add_json_fields(out, event);
        foreign_write_text(&lines->scratch, event);
    } else if (is_message) {
        render_planned_message(&lines->scratch,
                               message.own_format ? NULL : message_plan_for(&lines->plans, format),
                               event);
    } else if (event_is(event, &launch_schema)) {
        add_launch(lines, out, event);
    } else {
        render_fields(&lines->scratch, event, 0, NULL);
    }
    if (event_is(event, &complete_schema))
        add_device_times(out, event);
    text_add_char(out, '}');
    json_chars(out, "text", lines->scratch.data, lines->scratch.length);
    if (event_is_foreign(event))
        add_imported_keys(out, event);
    if (event_is(event, &launch_schema))
        json_short_name(out, named_string(event, "kernel"));
    if (rank != NO_RANK)
        json_signed(out, "rank", rank);
    site_members_add(&lines->sites, out, event);
    if (format_is_device_point(format))
        add_device_origin(lines, out, event);
    if (is_message) {
        add_point(out, message.point);
        message_close(&message);
    }
    text_add(out, "}\n");
}

static void add_event(struct json_lines *lines, const struct event *event)
{
    write_event(lines, site_members_begin_line(&lines->sites, event), event);
    printer_pause(lines->printer);
}

static void hold(struct json_lines *lines, struct held_line line)
{
    size_t at = lines->held_count++;

    if (at == lines->held_capacity) {
        lines->held_capacity = max_u64(64, 2 * at);
        lines->held = xrealloc(lines->held, lines->held_capacity * sizeof line);
    }
    for (; at && lines->held[(at - 1) / 2].index > line.index; at = (at - 1) / 2)
        lines->held[at] = lines->held[(at - 1) / 2];
    lines->held[at] = line;
}

static void write_held_up_to(struct json_lines *lines, uint64_t index)
{
    struct held_line *held = lines->held;

    while (lines->held_count && held[0].index <= index) {
        size_t count = --lines->held_count, at = 0;

        text_add_bytes(&lines->printer->text, held[0].text.data, held[0].text.length);
        text_free(&held[0].text);
        for (size_t child; (child = 2 * at + 1) < count; at = child) {
            child += child + 1 < count && held[child + 1].index < held[child].index;
            if (held[child].index > held[count].index)
                break;
            held[at] = held[child];
        }
        held[at] = held[count];
        printer_pause(lines->printer);
    }
}

static void start(void *state, struct reader *reader)
{
    struct json_lines *lines = state;

    lines->printer = reader->printer;
    lines->sites = (struct site_members){.sites = &reader->sites, .printer = reader->printer};
    lines->display =
        (struct display){.asked = reader->filter.settings, .catalog = &reader->catalog};
}

static void add_gap_in_scope(void *state, struct reader *reader, const struct event *event)
{
    struct json_lines *lines = state;

    if (event->lost && scope_has_gap(&reader->scope, event))
        add_gap(site_members_begin_line(&lines->sites, event), event);
}

static void add_gap_and_event(void *lines, struct reader *reader, const struct event *event)
{
    add_gap_in_scope(lines, reader, event);
    add_event(lines, event);
}

/*
 * Operations come in the order they began, but the events of different operations interleave. So
 * each line is held until all earlier events have been written.
 */
static void add_operation(void *lines, struct reader *reader, const struct operation *operation)
{
    write_held_up_to(lines, operation->parts->index - 1);
    if (operation->is_gap) {
        add_gap(&reader->printer->text, &operation->parts->event);
        return;
    }
    for (const struct part *part = operation->parts; part; part = part->next) {
        struct held_line line = {.index = part->index};

        write_event(lines, &line.text, &part->event);
        hold(lines, line);
    }
}

static void add_standalone(void *lines, struct reader *reader, const struct event *event)
{
    write_held_up_to(lines, reader->position - 1);
    add_event(lines, event);
}

static void finish(void *state, struct reader *reader)
{
    struct json_lines *lines = state;

    (void)reader;
    site_members_flush(&lines->sites);
    write_held_up_to(lines, UINT64_MAX);
}

static void free_lines(void *state)
{
    struct json_lines *lines = state;

    text_free(&lines->scratch);
    message_plans_free(&lines->plans);
    site_members_free(&lines->sites);
    process_ranks_free(&lines->ranks);
    free(lines->held);
}

const struct analysis all_lines_analysis = {
    .state_size = sizeof(struct json_lines),
    .start = start,
    .event = add_gap_and_event,
    .event_outside = add_gap_in_scope,
    .finish = finish,
    .free = free_lines,
};

const struct analysis selected_lines_analysis = {
    .state_size = sizeof(struct json_lines),
    .order_window = JOINER_KEEP_ORDER,
    .start = start,
    .operation = add_operation,
    .standalone = add_standalone,
    .finish = finish,
    .free = free_lines,
};
