// SPDX-License-Identifier: MIT
#include "tool/analysis/report/foreign_json.h"

#include "tool/output/json.h"
#include "tracedat/packed_fields.h"
#include "util/alloc.h"

#include <math.h>
#include <stdlib.h>

/* json-c has a type with the name of a function of tool/output/json.h. */
#define json_bool json_c_bool
#include <json-c/json.h>
#undef json_bool

/* JSON has no number for an infinity or a NaN, so those are strings. */
static void add_real(struct text *out, const char *key, double value)
{
    json_key(out, key);
    text_add(out, isfinite(value) ? "" : "\"");
    text_add_real(out, value);
    text_add(out, isfinite(value) ? "" : "\"");
}

static void add_parsed(struct text *out, const char *key, json_object *value);

static void add_members(struct text *out, json_object *object)
{
    struct json_object_iterator end = json_object_iter_end(object);

    for (struct json_object_iterator at = json_object_iter_begin(object);
         !json_object_iter_equal(&at, &end); json_object_iter_next(&at))
        add_parsed(out, json_object_iter_peek_name(&at), json_object_iter_peek_value(&at));
}

/* What a file holds is never copied to the output as it stands. */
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
        add_real(out, key, json_object_get_double(value));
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

static void add_integer(struct text *out, const char *key, const struct foreign_field *field,
                        uint64_t number)
{
    if (field->is_signed)
        json_signed(out, key, (int64_t)number);
    else
        json_unsigned(out, key, number);
}

static void add_field(struct text *out, const struct event *event,
                      const struct foreign_field *field)
{
    struct datum datum = foreign_value(event, field);
    json_object *parsed;

    if (datum.kind == DATUM_NUMBER) {
        add_integer(out, field->name, field, datum.number);
    } else if (datum.kind == DATUM_REAL) {
        add_real(out, field->name, datum_real(datum));
    } else if (datum.kind == DATUM_NONE) {
        json_string(out, field->name, NULL);
    } else if (datum.kind == DATUM_BYTES) {
        json_open(out, field->name, '"');
        text_add_hex(out, datum.bytes, "");
        text_add_char(out, '"');
    } else if (datum.kind == DATUM_ARRAY) {
        json_open(out, field->name, '[');
        for (size_t i = 0; i < datum_count(field, datum); i++)
            add_integer(out, NULL, field, datum_element(event, field, datum, i));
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
        add_field(out, event, field);
}

void foreign_add_json_keys(struct text *out, const struct event *event)
{
    const struct foreign_field *field = event->format->foreign->more_field;
    json_object *object = NULL;

    if (field && field->kind == DATUM_STRING && parse(foreign_value(event, field).bytes, &object) &&
        json_object_is_type(object, json_type_object))
        add_members(out, object);
    json_object_put(object);
}
