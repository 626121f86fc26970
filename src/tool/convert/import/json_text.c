// SPDX-License-Identifier: MIT
#include "tool/convert/import/json_text.h"

#include "shared/base/affix.h"

#include <errno.h>
#include <stdlib.h>

#define DIGITS_THAT_MAY_OVERFLOW 19

const char *past_comments(const char *at)
{
    for (const char *end;;) {
        at += strspn(at, " \t\n");
        if (*at == '#' || starts_with(at, "//"))
            at += strcspn(at, "\n");
        else if (starts_with(at, "/*") && (end = strstr(at + 2, "*/")))
            at = end + 2;
        else
            return at;
    }
}

/* Where the string that begins at `at` ends. json-c takes either kind of quote. */
static const char *past_string(const char *at, const char *end)
{
    char quote = *at++;

    while (at < end && *at != quote)
        at += 1 + (*at == '\\');
    return at + 1;
}

struct arena_status {
    bool has_excess;
    size_t members; /* at all depths */
};

static struct arena_status survey_of(struct span text)
{
    const char *end = (const char *)text.data + text.size;
    struct arena_status survey = {0};

    for (const char *at = text.data; at < end;) {
        size_t sign = *at == '-', digits = strspn(at + sign, "0123456789");

        if (!digits) {
            survey.members += *at == ':';
            at = *at == '"' || *at == '\''               ? past_string(at, end)
                 : *at == '/' && past_comments(at) != at ? past_comments(at)
                                                         : at + 1;
            continue;
        }

        size_t fraction = strspn(at + sign + digits, "0123456789.eE+-");

        errno = 0;
        survey.has_excess |= !fraction && digits >= DIGITS_THAT_MAY_OVERFLOW &&
                             ((strtoull(at + sign, NULL, 10) > 1ull << 63 && sign) || errno);
        at += sign + digits + fraction;
    }
    return survey;
}

/* At all depths, of which json-c allows 32. */
static size_t count_members(json_object *value)
{
    size_t count = 0;

    if (json_object_is_type(value, json_type_object))
        for (struct lh_entry *at = first_member(value); at; at = lh_entry_next(at))
            count += 1 + count_members(lh_entry_v(at));
    else if (json_object_is_type(value, json_type_array))
        for (size_t i = 0; i < json_object_array_length(value); i++)
            count += count_members(json_object_array_get_idx(value, i));
    return count;
}

struct walk {
    const char *at, *end;
    json_tokener *tokener;
    struct error *error;
    bool has_named_key;
};

static bool take_scalar(struct walk *walk, json_object **scalar)
{
    json_tokener_reset(walk->tokener);
    *scalar = json_tokener_parse_ex(walk->tokener, walk->at, (int)(walk->end - walk->at));
    walk->at += json_tokener_get_parse_end(walk->tokener);
    return json_tokener_get_error(walk->tokener) == json_tokener_success;
}

static bool accept(struct walk *walk, char mark)
{
    walk->at = past_comments(walk->at);
    if (*walk->at != mark)
        return false;
    walk->at++;
    return true;
}

static bool agrees(struct walk *walk, json_object *value);

static bool member_agrees(struct walk *walk, json_object *object)
{
    json_object *key, *value;
    bool is_same = take_scalar(walk, &key) && accept(walk, ':') &&
                   json_object_object_get_ex(object, json_object_get_string(key), &value) &&
                   agrees(walk, value);

    if (!is_same && key && !walk->has_named_key) {
        error_set(walk->error,
                  "the key %s is there twice, with different values; rename or remove one",
                  json_object_get_string(key));
        walk->has_named_key = true;
    }
    json_object_put(key);
    return is_same;
}

/* Takes one value from the text, and compares it with the one that json-c kept in its place. */
static bool agrees(struct walk *walk, json_object *value)
{
    bool is_same;

    if (accept(walk, '{')) {
        is_same = json_object_is_type(value, json_type_object);
        for (; is_same && !accept(walk, '}'); accept(walk, ','))
            is_same = member_agrees(walk, value);
        return is_same;
    }
    if (accept(walk, '[')) {
        size_t count = 0;

        is_same = json_object_is_type(value, json_type_array);
        for (; is_same && !accept(walk, ']'); accept(walk, ','))
            is_same = agrees(walk, json_object_array_get_idx(value, count++));
        return is_same && count == json_object_array_length(value);
    }

    json_object *scalar;

    /* As text, so that a NaN is the same as itself. */
    is_same = take_scalar(walk, &scalar) &&
              strcmp(json_object_to_json_string(scalar), json_object_to_json_string(value)) == 0;
    json_object_put(scalar);
    return is_same;
}

bool json_has_all_of(json_object *object, struct span text, struct error *error)
{
    struct arena_status survey = survey_of(text);

    if (survey.has_excess)
        return fail(error, "a whole number does not fit 64 bits; write it as a string");
    if (survey.members <= count_members(object))
        return true;
    error_set(error, "a key is there twice; rename or remove one");

    struct walk walk = {text.data, (const char *)text.data + text.size, json_tokener_new(), error};
    bool has_all = walk.tokener && agrees(&walk, object);

    if (walk.tokener)
        json_tokener_free(walk.tokener);
    return has_all;
}
