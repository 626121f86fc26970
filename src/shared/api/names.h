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

/* Prefers a name that starts with `prefix`. NULL if the value has none. */
const char *name_of_value(const struct named_value *table, const char *prefix, int64_t value);

/* False if the table has no such name. */
bool value_of_name(const struct named_value *table, const char *name, int64_t *value);

/* Listed from the installed OpenCL headers when flyrec is built. */
extern const struct named_value opencl_statuses[];
extern const struct named_value opencl_constants[];

extern const struct named_value cuda_statuses[];
extern const struct named_value all_statuses[]; /* of both APIs */

/* "?" if the value has no name. */
const char *all_status_name(int64_t status);
const char *opencl_constant_name(uint32_t value);
