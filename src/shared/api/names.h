// SPDX-License-Identifier: MIT
/* The names of an API's numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Tables end with a NULL name. Of two names for one value, the first is used. */
struct named_value {
    int64_t value;
    const char *name;
};

/* The initialiser of a table. */
#define NAMES(...) ((const struct named_value[]){__VA_ARGS__, {0, NULL}})

/* Prefers a name that starts with `prefix`. NULL if the value has none. */
const char *name_of_value(const struct named_value *table, const char *prefix, int64_t value);

/* False if the table has no such name. */
bool value_of_name(const struct named_value *table, const char *name, int64_t *value);
