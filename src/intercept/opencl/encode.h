// SPDX-License-Identifier: MIT
/* Makes a call's two events, and their formats, from the function's description. */
#pragma once

#include "intercept/opencl/call.h"

#define ENCODE_MAX_FIELDS 20

/* Of arrays, strings and answers, only the start is kept. */
#define ENCODE_MAX_ELEMENTS 64
#define ENCODE_MAX_STRING 16384
#define ENCODE_MAX_ANSWER 256

/* `fields` has room for ENCODE_MAX_FIELDS, and must outlive both types. */
void encode_describe(const struct function *function, struct event_type *entry,
                     struct event_type *exit, struct event_field *fields);

void encode_entry(const struct call *call);
void encode_exit(const struct call *call, uint64_t time);

/* How many elements of an OUT_RESULTS or OUT_OBJECTS array the call has filled. */
size_t encode_result_count(const struct call *call, const struct parameter_description *results);
