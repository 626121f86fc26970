// SPDX-License-Identifier: MIT
/*
 * Reads JSON with json-c, which accepts comments, trailing commas and single quotes. This adds what
 * json-c lacks: a bound on memory, the place of each key, and notice of the values that it drops.
 */
#pragma once

#include "shared/base/basics.h"

#include <json-c/json.h>

/* json-c needs up to 800 bytes for the three characters "{},", so this bounds it to 200 MB. */
#define JSON_MAX_VALUES 262144
#define JSON_TOO_MANY_VALUES "it has more than 262,144 values"

struct parsed_json {
    json_object *value;              /* for json_object_put(); NULL after a problem */
    enum json_tokener_error problem; /* json_tokener_error_size past JSON_MAX_VALUES */
    struct span text;                /* of the value, or up to the problem */
    size_t key_count;                /* in the text, at all depths */
    bool has_huge_integer;           /* one past 64 bits, which json-c has clamped */
};

/* Parses the first value in `text`. */
struct parsed_json json_parse(struct span text);

/* Fails if json-c has clamped an integer, or has kept only one of a key's different values. */
bool json_check_lossless(const struct parsed_json *parsed, struct error *error);

/* Skips white space and comments. */
const char *json_skip_space(const char *at, const char *end);

struct json_member {
    const char *key;
    json_object *value;
    size_t depth;            /* 1 in the outermost object; arrays count too */
    const char *at, *object; /* where the key, and the object that has it, begin in the text */
};

/* Visits the members at all depths, repeated keys too, in order, until `visit` returns false. */
bool json_visit_members(const struct parsed_json *parsed,
                        bool (*visit)(void *context, const struct json_member *member,
                                      struct error *error),
                        void *context, struct error *error);

/* For loops with lh_entry_next(). */
static inline struct lh_entry *first_member(json_object *object)
{
    return lh_table_head(json_object_get_object(object));
}
