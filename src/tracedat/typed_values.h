// SPDX-License-Identifier: MIT
/* Any event's fields in the types of <flyrec/tracedat.h>, which the writer takes too. */
#pragma once

#include "tracedat/event.h"

#include <flyrec/tracedat.h>

/* A zeroed struct is empty. Both arrays have room for one more than `count`. */
struct typed_values {
    struct flyrec_dat_field *fields;
    struct flyrec_dat_value *values;
    size_t count, capacity;
    struct text copies; /* strings with their NUL, and arrays of 64 bits */
};

/* The values are valid as long as the event, and until the next call. */
void typed_values_take(struct typed_values *typed, const struct event *event);

void typed_values_free(struct typed_values *typed);
