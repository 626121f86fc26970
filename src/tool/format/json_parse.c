// SPDX-License-Identifier: MIT
#include "tool/format/json_parse.h"

#include "util/alloc.h"
#include "util/map.h"

#include <ctype.h>
#include <stdlib.h>

#define INT64_MIN_TEXT "-9223372036854775808"
#define UINT64_MAX_TEXT "18446744073709551615"
#define LIMIT_LENGTH 20 /* of both */

/* Returns `at` if no complete comment begins there. */
static const char *skip_comment(const char *at, const char *end)
{
    if (*at != '#' && (*at != '/' || at + 1 == end || (at[1] != '/' && at[1] != '*')))
        return at;
    if (*at == '#' || at[1] == '/')
        return memchr(at, '\n', (size_t)(end - at)) ?: end;

    const char *close = memmem(at + 2, (size_t)(end - at - 2), "*/", 2);

    return close ? close + 2 : at;
}

const char *json_skip_space(const char *at, const char *end)
{
    for (const char *next; at < end; at = next)
        if ((next = isspace((unsigned char)*at) ? at + 1 : skip_comment(at, end)) == at)
            break;
    return at;
}

/* Skips one string, comment or number, or else one character. A stray slash ends the text. */
static ALWAYS_INLINE const char *skip_token(const char *at, const char *end)
{
    const char first = *at++;

    if (first == '"' || first == '\'') {
        while (at < end && *at != first)
            at += *at == '\\' && at + 1 < end ? 2 : 1;
        return at + (at < end);
    }
    if (first == '/' || first == '#')
        return skip_comment(at - 1, end) < at ? end : skip_comment(at - 1, end);
    if (first == '-' || (first >= '0' && first <= '9'))
        while (at < end && *at && strchr("0123456789.eE+-", *at))
            at++;
    return at;
}

static bool is_huge_integer(const char *token, const char *end)
{
    const char *limit = *token == '-' ? INT64_MIN_TEXT : UINT64_MAX_TEXT;

    for (const char *at = token + (*token == '-'); at < end; at++)
        if (!isdigit((unsigned char)*at))
            return false;
    return end - token > LIMIT_LENGTH || memcmp(token, limit, LIMIT_LENGTH) > 0;
}

/* json-c has no # comments, and misses the end of a comment that closes with two stars. */
static char *copy_without_comments(const char *start, const char *end)
{
    char *copy = memcpy(xzalloc((size_t)(end - start)), start, (size_t)(end - start));

    for (const char *at = start; at < end; at = skip_token(at, end))
        memset(copy + (at - start), ' ', (size_t)(skip_comment(at, end) - at));
    return copy;
}

struct parsed_json json_parse(struct span text)
{
    struct parsed_json parsed = {.problem = json_tokener_error_size, .text = {.data = text.data}};
    const char *start = text.data, *at = start, *end = start + text.size;
    size_t commas = 0, depth = 0;
    bool has_comment = false;

    for (const char *token; at < end && commas < JSON_MAX_VALUES;) {
        at = skip_token(token = at, end);
        if (*token == ',' || *token == ':') {
            commas += *token == ',';
            parsed.key_count += *token == ':';
            if (!depth) /* the end of a scalar */
                break;
        } else if (*token == '{' || *token == '[') {
            depth++;
        } else if ((*token == '}' || *token == ']') && depth-- <= 1) {
            break;
        } else if (*token == '/' || *token == '#') {
            has_comment = true;
        } else if (at - token >= LIMIT_LENGTH) {
            parsed.has_huge_integer |= is_huge_integer(token, at);
        }
    }

    json_tokener *tokener = commas < JSON_MAX_VALUES ? json_tokener_new() : NULL;

    if (tokener) {
        char *copy = has_comment ? copy_without_comments(start, at) : NULL;

        parsed.value = json_tokener_parse_ex(tokener, copy ?: start, (int)(at - start));
        parsed.problem = json_tokener_get_error(tokener);
        parsed.text.size = json_tokener_get_parse_end(tokener);
        json_tokener_free(tokener);
        free(copy);
    }
    return parsed;
}

bool json_visit_members(const struct parsed_json *parsed,
                        bool (*visit)(void *context, const struct json_member *member,
                                      struct error *error),
                        void *context, struct error *error)
{
    const char *at = parsed->text.data, *end = at + parsed->text.size, *string = at;
    const char *opened[JSON_TOKENER_DEFAULT_DEPTH + 1] = {0};
    size_t depth = 0;
    bool sound = true;

    for (; sound && at < end; at = skip_token(at, end)) {
        if (*at == '"' || *at == '\'') {
            string = at;
        } else if (*at == '{' || *at == '[') {
            opened[++depth % COUNT_OF(opened)] = at;
        } else if (*at == '}' || *at == ']') {
            depth--;
        } else if (*at == ':') {
            json_object *key = json_parse((struct span){string, (size_t)(at + 1 - string)}).value;
            struct json_member member = {
                .key = json_object_get_string(key) ?: "",
                .value = json_parse((struct span){at + 1, (size_t)(end - at - 1)}).value,
                .depth = depth,
                .at = string,
                .object = opened[depth % COUNT_OF(opened)],
            };

            sound = visit(context, &member, error);
            json_object_put(member.value);
            json_object_put(key);
        }
    }
    return sound;
}

static size_t count_keys(json_object *value)
{
    size_t count = 0;

    if (json_object_is_type(value, json_type_object))
        for (struct lh_entry *at = first_member(value); at; at = lh_entry_next(at))
            count += 1 + count_keys(lh_entry_v(at));
    else if (json_object_is_type(value, json_type_array))
        for (size_t i = 0; i < json_object_array_length(value); i++)
            count += count_keys(json_object_array_get_idx(value, i));
    return count;
}

/* `values` maps an object's key to a hash of its value as text, in which a NaN equals itself. */
static bool check_repeat(void *values, const struct json_member *member, struct error *error)
{
    uint64_t key = hash_string(hash_number(HASH_START, (uintptr_t)member->object), member->key);
    void *value = (void *)(hash_string(HASH_START, json_object_to_json_string(member->value)) | 1);
    void *earlier = map_get(values, key);

    map_set(values, key, value);
    return !earlier || earlier == value ||
           fail(error, "the key %s is there twice, with different values; rename or remove one",
                member->key);
}

bool json_check_lossless(const struct parsed_json *parsed, struct error *error)
{
    struct map values = {0};

    if (parsed->has_huge_integer)
        return fail(error, "a whole number does not fit 64 bits; write it as a string");

    bool sound = parsed->key_count <= count_keys(parsed->value) ||
                 json_visit_members(parsed, check_repeat, &values, error);

    map_free(&values, NULL);
    return sound;
}
