// SPDX-License-Identifier: MIT
/*
 * JSON as people save it: UTF-8 or UTF-16, with or without a byte-order mark, with comments, commas
 * after the last member, single quotes, and keys without quotes. json-c does not keep lines.
 */
#pragma once
#include "util/text.h"

#define JSON_MAX_DEPTH 8

enum member_kind {
    MEMBER_OBJECT, /* its own members follow */
    MEMBER_LIST,   /* its elements are passed over */
    MEMBER_SCALAR, /* a string, a number or a word */
};

struct json_member {
    const char *keys[JSON_MAX_DEPTH]; /* from the outermost to its own */
    size_t depth;
    unsigned line;
    enum member_kind kind;
    const char *value; /* of a scalar */
};

/* Its error must not give the line. */
typedef bool member_visitor(void *context, const struct json_member *member, struct error *error);

/* The file holds one object. An error begins with "line N: ". */
bool lenient_json_read(struct span file, member_visitor *visit, void *context, struct error *error);
