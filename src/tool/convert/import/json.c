// SPDX-License-Identifier: MIT
#include "tool/convert/import/syntax.h"

#include "shared/base/list.h"
#include "tool/format/json_parse.h"
#include "util/progress.h"

#include <strings.h>

#define MAX_OBJECT_BYTES (256u << 20)
#define PLAIN (JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)

/* Keys that flyrec report prints beside `fields`. They are kept there, and do not become fields. */
#define REPORT_KEYS "kind level file line kernel device_ts site frames"

struct json_source {
    struct row_store *rows;
    const char *at, *end;
    uint64_t line;
};

static void move(struct json_source *source, const char *to)
{
    for (; source->at < to; source->at++)
        source->line += *source->at == '\n';
}

bool is_json(struct span text)
{
    const char *end = (const char *)text.data + text.size, *at = json_skip_space(text.data, end);

    return *at == '{' || (*at == '[' && *(at = json_skip_space(at + 1, end)) && strchr("{]", *at));
}

static enum form form_of(json_object *value)
{
    json_type type = json_object_get_type(value);

    if (type == json_type_string)
        return strlen(json_object_get_string(value)) == (size_t)json_object_get_string_len(value)
                   ? FORM_STRING
                   : FORM_JSON;
    if (type == json_type_int || type == json_type_double)
        return FORM_NUMBER;
    for (size_t i = 0; type == json_type_array && i < json_object_array_length(value); i++)
        if (!json_object_is_type(json_object_array_get_idx(value, i), json_type_int))
            return FORM_JSON;
    return type == json_type_array ? FORM_NUMBERS : value ? FORM_JSON : FORM_NULL;
}

static void add_value(struct row_store *rows, uint32_t key, json_object *value)
{
    enum form form = key == ROLE_TEXT ? FORM_STRING : form_of(value);
    const char *text = form == FORM_STRING && value ? json_object_get_string(value)
                                                    : json_object_to_json_string_ext(value, PLAIN);

    if (key >= ROLES || (value && (*text || key == ROLE_TEXT || key == ROLE_COMM)))
        rows_add(rows, key, form, (struct span){text, strlen(text)});
}

static void add_fields(struct row_store *rows, json_object *fields, bool in_lower_case)
{
    for (struct lh_entry *at = first_member(fields); at; at = lh_entry_next(at))
        add_value(rows, rows_key(rows, lh_entry_k(at), in_lower_case), lh_entry_v(at));
}

static bool is_report_key(const char *name)
{
    for (struct list list = {.rest = REPORT_KEYS}; list_next(&list, " ");)
        if (strcmp(name, list.item) == 0)
            return true;
    return false;
}

/* The keys of an object that change the meaning of its other keys. */
struct special_keys {
    json_object *fields;
    bool has_event, has_plain_time, in_other_case;
};

static struct special_keys find_special_keys(json_object *object)
{
    struct special_keys special = {0};

    for (struct lh_entry *at = first_member(object); at; at = lh_entry_next(at)) {
        const char *name = lh_entry_k(at);
        json_object *value = lh_entry_v(at);

        if (strcasecmp(name, "fields") == 0 && json_object_is_type(value, json_type_object))
            special.fields = value;
        special.has_plain_time |= strcasecmp(name, "ts") == 0;
        if (strcasecmp(name, "event") == 0) {
            special.has_event = true;
            special.in_other_case = *name == 'E';
        }
    }
    return special;
}

static enum role role_of(const struct special_keys *special, const char *name, json_object *value,
                         uint64_t *unit)
{
    enum role role = role_named(name, unit);

    if ((role == ROLE_TS && *unit && special->has_plain_time) ||
        (role == ROLE_LOST && special->has_event) ||
        (role == ROLE_TEXT &&
         !(special->fields && (!value || json_object_is_type(value, json_type_string)))))
        return ROLES;
    return role;
}

static bool add_members(struct json_source *source, json_object *object, json_object **more,
                        struct error *error)
{
    struct special_keys special = find_special_keys(object);
    struct row_store *rows = source->rows;
    unsigned met = 0;

    for (struct lh_entry *at = first_member(object); at; at = lh_entry_next(at)) {
        const char *name = lh_entry_k(at);
        json_object *value = lh_entry_v(at);
        uint64_t unit = 0;
        enum role role = role_of(&special, name, value, &unit);

        if (role < ROLES && (met >> role & 1))
            return fail_at(rows, source->line, error, "the key %s is there twice", name);
        if (role == ROLE_TS && rows->count && unit != rows->unit)
            return fail_at(rows, source->line, error, "%s is not the key of the times above", name);
        met |= 1u << role;
        rows->unit = role == ROLE_TS ? unit : rows->unit;
        if (role < ROLES) {
            add_value(rows, role, value);
        } else if (special.fields && value == special.fields) {
            add_fields(rows, value, special.in_other_case);
        } else if (special.fields && is_report_key(name)) {
            *more = *more ?: json_object_new_object();
            json_object_object_add(*more, name, json_object_get(value));
        } else {
            add_value(rows, rows_key(rows, name, special.in_other_case), value);
        }
    }
    return true;
}

static bool add_object(struct json_source *source, const struct parsed_json *parsed,
                       struct error *error)
{
    struct error loss;

    if (parsed->problem == json_tokener_error_size)
        return fail_at(source->rows, source->line, error,
                       "the object that begins here is too large: " JSON_TOO_MANY_VALUES);
    if (parsed->problem)
        return fail_at(
            source->rows, source->line, error, "the object that begins here is not JSON: %s",
            parsed->problem == json_tokener_continue ? "it does not end, or has over 256 MiB"
                                                     : json_tokener_error_desc(parsed->problem));
    if (!json_check_lossless(parsed, &loss))
        return fail_at(source->rows, source->line, error, "%s", loss.message);
    rows_begin(source->rows, source->line);

    json_object *more = NULL;
    bool sound = add_members(source, parsed->value, &more, error);

    add_value(source->rows, ROLE_MORE, more);
    json_object_put(more);
    return sound && rows_end(source->rows, error);
}

static bool read_object(struct json_source *source, struct error *error)
{
    if (*source->at != '{')
        return fail_at(source->rows, source->line, error, "'%.*s' is not a JSON object",
                       (int)min_u64(strcspn(source->at, "\n"), 40), source->at);

    struct parsed_json parsed = json_parse(
        (struct span){source->at, min_u64((size_t)(source->end - source->at), MAX_OBJECT_BYTES)});
    bool sound = add_object(source, &parsed, error);

    move(source, source->at + parsed.text.size);
    json_object_put(parsed.value);
    return sound;
}

bool read_json(struct row_store *rows, struct span text, struct error *error)
{
    const char *start = text.data;
    struct json_source source = {.rows = rows, .at = start, .end = start + text.size, .line = 1};
    bool sound = true, in_array = false;

    while (sound && (move(&source, json_skip_space(source.at, source.end)), *source.at)) {
        progress_report((size_t)(source.at - start), text.size);
        if (*source.at == ',' || *source.at == (in_array ? ']' : '['))
            in_array ^= *source.at++ != ',';
        else
            sound = read_object(&source, error);
    }
    return sound && (!in_array || fail_at(rows, source.line, error,
                                          "the array does not end; is the file cut short?"));
}
