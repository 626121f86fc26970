// SPDX-License-Identifier: MIT
/* Looks at the text of JSON, for what json-c does not tell. The text has a NUL behind it. */
#pragma once

#include "shared/base/basics.h"

#include <json-c/json.h>

static inline struct lh_entry *first_member(json_object *object)
{
    return lh_table_head(json_object_get_object(object));
}

/* And past white space. */
const char *past_comments(const char *at);

/*
 * Whether `object`, which was parsed from `text`, has all that stands there. json-c turns a whole
 * number that is out of range into the nearest that is not, and keeps only the last value of a key.
 */
bool json_has_all_of(json_object *object, struct span text, struct error *error);
