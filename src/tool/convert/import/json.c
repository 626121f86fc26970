// SPDX-License-Identifier: MIT
/* JSON objects as rows. */
#include "tool/convert/import/syntax.h"

#include "shared/base/list.h"
#include "tool/convert/import/headings.h"
#include "tool/format/json_parse.h"
#include "util/alloc.h"

#include <stdlib.h>
#include <strings.h>

/* Keys that flyrec report prints beside `fields`. They are kept there, and do not become fields. */
#define REPORT_KEYS "kind level file line kernel device_ts untimed rank site frames"

/* What is known of a key, so that it is examined once and not in each object. */
struct known_key {
    struct known_key *next; /* the one that followed it last time, and so probably will again */
    char *name;
    struct heading heading;
    bool is_fields, is_of_report;
    uint32_t
        as_field[2]; /* its key in the rows, as it is and in lower case; 0 until it is needed */
    size_t size;
    char written[];
};

struct json_source {
    struct row_store *rows;
    const struct layout *layout;
    uint64_t line;
    struct string_map keys;
    struct known_key *last_key;
    struct known_key **members; /* by the index of the value */
    size_t member_capacity;
    struct text scratch, more;
    struct error unmet_choice; /* the error, should no object have a key that --column names */
};

bool is_json(struct span text)
{
    const char *end = (const char *)text.data + text.size, *at = json_skip_space(text.data, end);

    return *at == '{' || (*at == '[' && *(at = json_skip_space(at + 1, end)) && strchr("{]", *at));
}

static bool is_report_key(const char *name)
{
    for (struct list list = {.rest = REPORT_KEYS}; list_next(&list, " ");)
        if (strcmp(name, list.item) == 0)
            return true;
    return false;
}

static char *name_of(const struct json_value *member)
{
    struct json_value key = json_key_of(member);
    struct text name = {0};

    json_add_text(&name, &key);
    text_string(&name);
    return name.data;
}

static struct known_key *key_of(struct json_source *source, const struct json_value *member)
{
    struct span written = {member->key, member->key_size};
    struct known_key *key = source->last_key ? source->last_key->next : NULL;

    if (!key || key->size != written.size || memcmp(key->written, written.data, written.size) != 0)
        key = string_map_get_bytes(&source->keys, written);
    if (!key) {
        key = xzalloc(sizeof *key + written.size);
        memcpy(key->written, written.data, key->size = written.size);
        key->name = name_of(member);
        key->heading = heading_in(source->layout, source->rows->choices, key->name);
        key->is_fields = strcasecmp(key->name, "fields") == 0;
        key->is_of_report = is_report_key(key->name);
        string_map_set_bytes(&source->keys, written, key);
    }
    if (source->last_key)
        source->last_key->next = key;
    return source->last_key = key;
}

static void free_key(void *key)
{
    free(((struct known_key *)key)->name);
    free(key);
}

/* Returns the value's text, which is valid until the next call. */
static struct span text_of(struct json_source *source, const struct json_value *value,
                           enum form *form)
{
    static const enum form forms[] = {
        [JSON_STRING] = FORM_STRING, [JSON_INTEGER] = FORM_NUMBER, [JSON_REAL] = FORM_NUMBER,
        [JSON_NULL] = FORM_NULL,     [JSON_BOOLEAN] = FORM_JSON,   [JSON_INTEGERS] = FORM_NUMBERS,
        [JSON_ARRAY] = FORM_JSON,    [JSON_OBJECT] = FORM_JSON};
    struct text *scratch = &source->scratch;

    *form = forms[value->kind];
    if (value->kind == JSON_STRING && !value->has_escapes)
        return (struct span){value->text + 1, value->size - 2};
    if (value->kind != JSON_STRING && value->kind < JSON_INTEGERS)
        return (struct span){value->text, value->size};
    scratch->length = 0;
    json_add_text(scratch, value);
    if (value->kind != JSON_STRING || strlen(text_string(scratch)) == scratch->length)
        return text_span(scratch);
    /* A string with a NUL in it is kept as JSON. */
    *form = FORM_JSON;
    return (struct span){value->text, value->size};
}

static void add_field(struct json_source *source, struct known_key *key,
                      const struct json_value *value, bool in_lower_case)
{
    uint32_t *field = &key->as_field[in_lower_case];
    enum form form;
    struct span text = text_of(source, value, &form);

    if (!*field)
        *field = rows_key(source->rows, key->name, in_lower_case);
    rows_add(source->rows, *field, form, text);
}

static void add_role(struct json_source *source, const struct heading *heading,
                     const struct json_value *value)
{
    enum form form;
    struct span text = text_of(source, value, &form);

    if (heading->role == ROLE_TEXT && form == FORM_JSON) {
        form = FORM_STRING;
        text = (struct span){source->scratch.data, strlen(source->scratch.data)};
    }
    if (form != FORM_NULL &&
        (text.size || heading->role == ROLE_TEXT || heading->role == ROLE_COMM))
        add_role_cell(source->rows, heading, form, text);
}

/* The keys of an object that change the meaning of its other keys. */
struct special_keys {
    const struct json_value *fields;
    uint64_t preferred; /* a bit for each role that has a key of rank 0 */
    bool in_other_case;
};

/* Fills in `members` too. */
static struct special_keys find_special_keys(struct json_source *source,
                                             const struct json_value *object)
{
    struct special_keys special = {0};

    if (object->inner >= source->member_capacity) {
        source->member_capacity = 2 * (size_t)object->inner + 1;
        source->members = xrealloc(source->members, source->member_capacity * sizeof(void *));
    }
    json_for_each(member, object)
    {
        const struct known_key *key = source->members[member - object] = key_of(source, member);

        special.preferred |= (uint64_t)!key->heading.rank << key->heading.role;
        if (key->heading.role == ROLE_EVENT)
            special.in_other_case = *key->name == 'E';
        if (!key->is_fields || member->kind != JSON_OBJECT)
            continue;
        special.fields = member;
        json_for_each(field, member) source->members[field - object] = key_of(source, field);
    }
    return special;
}

static enum role role_of(const struct special_keys *special, const struct heading *heading,
                         const struct json_value *value)
{
    enum role role = heading->role;

    if ((heading->rank && (special->preferred >> role & 1)) ||
        (role == ROLE_LOST && (special->preferred >> ROLE_EVENT & 1)) ||
        (role == ROLE_TEXT &&
         !(special->fields && (value->kind == JSON_NULL || value->kind == JSON_STRING))))
        return ROLES;
    return role;
}

static void add_report_key(struct text *more, const struct json_value *member)
{
    text_add_char(more, more->length ? ',' : '{');
    text_add_bytes(more, member->key - 1, member->key_size + 2);
    text_add_char(more, ':');
    json_add_compact(more, member);
}

static bool add_object(struct json_source *source, const struct json_value *object,
                       struct error *error)
{
    struct special_keys special = find_special_keys(source, object);
    struct row_store *rows = source->rows;
    uint64_t met = 0;

    begin_row_in(rows, source->layout, source->line);
    source->more.length = 0;
    json_for_each(member, object)
    {
        struct known_key *key = source->members[member - object];
        enum role role = role_of(&special, &key->heading, member);

        if (role < ROLES && (met >> role & 1))
            return fail_at(rows, source->line, error, "the key %s is there twice", key->name);
        if (role == ROLE_TS && rows->count && key->heading.unit != rows->unit)
            return fail_at(rows, source->line, error, "%s is not the key of the times above",
                           key->name);
        met |= 1ull << role;
        rows->unit = role == ROLE_TS ? key->heading.unit : rows->unit;
        if (role < ROLES) {
            add_role(source, &key->heading, member);
        } else if (member == special.fields) {
            json_for_each(field, member)
                add_field(source, source->members[field - object], field, special.in_other_case);
        } else if (special.fields && key->is_of_report) {
            add_report_key(&source->more, member);
        } else {
            add_field(source, key, member, special.in_other_case);
        }
    }
    if (source->more.length) {
        text_add_char(&source->more, '}');
        rows_add(rows, ROLE_MORE, FORM_JSON, text_span(&source->more));
    }
    return rows_end(rows, error);
}

/* The first object's keys are the headings. It may be a gap, which has no event. */
static bool find_layout(struct json_source *source, const struct json_value *object,
                        struct error *error)
{
    struct row_store *rows = source->rows;
    char **names = NULL;
    size_t count = 0;
    bool is_gap = false;

    json_for_each(member, object)
    {
        *APPEND(names, count) = name_of(member);
        is_gap |= strcasecmp(names[count - 1], "lost") == 0;
    }
    source->layout = layout_headed(rows->choices, names, count);
    /* Any object may lack a key that is optional. */
    if (!source->layout) {
        struct column_choices needed = {
            .of = {[ROLE_TS] = rows->choices->of[ROLE_TS], rows->choices->of[ROLE_EVENT]}};

        source->layout = is_gap || layout_headed(&needed, names, count) == layouts ? layouts : NULL;
    }

    bool sound = source->layout || fail_for_headings(rows, source->line, names, count, error);

    if (sound && !is_gap && !layout_headed(rows->choices, names, count))
        fail_for_headings(rows, source->line, names, count, &source->unmet_choice);
    rows->has_slices = sound && layout_has_slices(source->layout, rows->choices);
    for (size_t i = 0; i < count; i++)
        free(names[i]);
    free(names);
    return sound;
}

static bool read_object(struct json_source *source, struct json_reader *reader, struct error *error)
{
    const char *at = reader->input->at;

    source->line = reader->input->line;
    if (*at != '{')
        return fail_at(source->rows, source->line, error, "'%.*s' is not a JSON object",
                       (int)min_u64(strcspn(at, "\n"), 40), at);

    const struct json_value *object = json_look(reader, JSON_LOSSLESS, error);

    if (!object)
        return false;
    json_pass(reader);
    return (source->layout || find_layout(source, object, error)) &&
           add_object(source, object, error);
}

static bool has_chosen_keys(const struct json_source *source)
{
    uint64_t roles = 0;

    string_map_for_each (entry, &source->keys)
        roles |= 1ull << ((const struct known_key *)entry->value)->heading.role;
    for (enum role role = 0; role < ROLES; role++)
        if (source->rows->choices->of[role] && !(roles >> role & 1))
            return false;
    return true;
}

bool read_json(struct row_store *rows, struct json_reader *reader, struct error *error)
{
    struct json_source source = {.rows = rows};
    bool sound = true, in_array = false;

    for (char next; sound && (next = json_peek(reader));) {
        if (next == ',' || next == (in_array ? ']' : '['))
            in_array ^= json_take(reader, next) && next != ',';
        else
            sound = read_object(&source, reader, error);
    }
    if (sound && source.unmet_choice.message[0] && !has_chosen_keys(&source))
        sound = fail(error, "%s", source.unmet_choice.message);
    string_map_free(&source.keys, free_key);
    free(source.members);
    text_free(&source.scratch);
    text_free(&source.more);
    return sound && (!in_array || fail_at(rows, reader->input->line, error,
                                          "the array does not end; is the file cut short?"));
}
