// SPDX-License-Identifier: MIT
#include "tool/convert/import/syntax.h"

#include "shared/base/list.h"
#include "tool/convert/import/json_text.h"
#include "util/json_size.h"
#include "util/progress.h"

#include <stdlib.h>
#include <strings.h>

#define MAX_OBJECT_BYTES (256u << 20)
#define PLAIN (JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)

/* What flyrec report puts beside `fields`. It stays there. */
#define REPORT_KEYS "kind level file line kernel device_ts"

struct source {
    struct rows *rows;
    const char *at;
    uint64_t line;
};

static void move(struct source *source, const char *to)
{
    for (; source->at < to; source->at++)
        source->line += *source->at == '\n';
}

bool is_json(const char *text)
{
    text = past_comments(text);
    return *text == '{' ||
           (*text == '[' && *(text = past_comments(text + 1)) && strchr("{]", *text));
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

static void add_value(struct rows *rows, uint32_t key, json_object *value)
{
    enum form form = key == ROLE_TEXT ? FORM_STRING : form_of(value);
    const char *text = form == FORM_STRING && value ? json_object_get_string(value)
                                                    : json_object_to_json_string_ext(value, PLAIN);

    if (key >= ROLES || (value && (*text || key == ROLE_TEXT || key == ROLE_COMM)))
        rows_add(rows, key, form, (struct span){text, strlen(text)});
}

static void add_fields(struct rows *rows, json_object *fields, bool in_lower_case)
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

/* What the keys of one line say of the others. */
struct outline {
    json_object *fields;
    bool has_event, has_plain_time, in_other_case;
};

static struct outline outline_of(json_object *object)
{
    struct outline outline = {0};

    for (struct lh_entry *at = first_member(object); at; at = lh_entry_next(at)) {
        const char *name = lh_entry_k(at);
        json_object *value = lh_entry_v(at);

        if (strcasecmp(name, "fields") == 0 && json_object_is_type(value, json_type_object))
            outline.fields = value;
        outline.has_plain_time |= strcasecmp(name, "ts") == 0;
        if (strcasecmp(name, "event") == 0) {
            outline.has_event = true;
            outline.in_other_case = *name == 'E';
        }
    }
    return outline;
}

static enum role role_of(const struct outline *outline, const char *name, json_object *value,
                         uint64_t *unit)
{
    enum role role = role_named(name, unit);

    if ((role == ROLE_TS && *unit && outline->has_plain_time) ||
        (role == ROLE_LOST && outline->has_event) ||
        (role == ROLE_TEXT &&
         !(outline->fields && (!value || json_object_is_type(value, json_type_string)))))
        return ROLES;
    return role;
}

static bool add_members(struct source *source, json_object *object, json_object *more,
                        struct error *error)
{
    struct outline outline = outline_of(object);
    struct rows *rows = source->rows;
    unsigned met = 0;

    for (struct lh_entry *at = first_member(object); at; at = lh_entry_next(at)) {
        const char *name = lh_entry_k(at);
        json_object *value = lh_entry_v(at);
        uint64_t unit = 0;
        enum role role = role_of(&outline, name, value, &unit);

        if (role < ROLES && (met >> role & 1))
            return fail_at(rows, source->line, error, "the key %s is there twice", name);
        if (role == ROLE_TS && rows->count && unit != rows->unit)
            return fail_at(rows, source->line, error, "%s is not the key of the times above", name);
        met |= 1u << role;
        rows->unit = role == ROLE_TS ? unit : rows->unit;
        if (role < ROLES) {
            add_value(rows, role, value);
        } else if (outline.fields && value == outline.fields) {
            add_fields(rows, value, outline.in_other_case);
        } else if (outline.fields && is_report_key(name)) {
            json_object_object_add(more, name, json_object_get(value));
        } else {
            add_value(rows, rows_key(rows, name, outline.in_other_case), value);
        }
    }
    return true;
}

static bool add_object(struct source *source, json_object *object, struct span text,
                       struct error *error)
{
    struct error loss;

    if (!json_has_all_of(object, text, &loss))
        return fail_at(source->rows, source->line, error, "%s", loss.message);
    rows_begin(source->rows, source->line);

    json_object *more = json_object_new_object();
    bool sound = add_members(source, object, more, error);

    if (json_object_object_length(more))
        add_value(source->rows, ROLE_MORE, more);
    json_object_put(more);
    return sound && rows_end(source->rows, error);
}

static bool read_object(struct source *source, json_tokener *tokener, const char *end,
                        struct error *error)
{
    if (*source->at != '{')
        return fail_at(source->rows, source->line, error, "'%.*s' is not a JSON object",
                       (int)min_u64(strcspn(source->at, "\n"), 40), source->at);

    struct span rest = {source->at, min_u64((size_t)(end - source->at), MAX_OBJECT_BYTES)};

    if (json_has_too_many_values(rest))
        return fail_at(source->rows, source->line, error,
                       "the object that begins here is too large: " JSON_TOO_MANY_VALUES);
    json_tokener_reset(tokener);

    json_object *object = json_tokener_parse_ex(tokener, source->at, (int)rest.size);
    enum json_tokener_error problem = json_tokener_get_error(tokener);
    struct span text = {source->at, json_tokener_get_parse_end(tokener)};
    bool sound =
        object ? add_object(source, object, text, error)
               : fail_at(source->rows, source->line, error,
                         "the object that begins here is not JSON: %s",
                         problem == json_tokener_continue ? "it does not end, or has over 256 MiB"
                                                          : json_tokener_error_desc(problem));

    move(source, source->at + text.size);
    json_object_put(object);
    return sound;
}

bool read_json(struct rows *rows, struct span text, struct error *error)
{
    struct source source = {rows, text.data, 1};
    json_tokener *tokener = json_tokener_new();
    bool sound = tokener || fail(error, "out of memory"), in_array = false;

    while (sound && (move(&source, past_comments(source.at)), *source.at)) {
        progress_report((size_t)(source.at - (const char *)text.data), text.size);
        if (*source.at == ',' || *source.at == (in_array ? ']' : '['))
            in_array ^= *source.at++ != ',';
        else
            sound = read_object(&source, tokener, (const char *)text.data + text.size, error);
    }
    if (tokener)
        json_tokener_free(tokener);
    return sound && (!in_array || fail_at(rows, source.line, error,
                                          "the array does not end; is the file cut short?"));
}
