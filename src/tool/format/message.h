// SPDX-License-Identifier: MIT
/* What a trace point said: its format with the values that were stored. */
#pragma once

#include "tracedat/point_format.h"

#define MAX_PRINTED_WIDTH 16384

/*
 * As printf would have written it, with marks in brackets for what was cut short or not obeyed. It
 * may hold any byte, so it is not yet fit for a terminal.
 */
void render_message(struct text *out, const struct message *message);

/* One conversion of the event's format. */
void render_conversion(struct text *out, const struct event *event,
                       const struct conversion *conversion);

/* Of a field that holds a double or a long double. */
long double message_real(const struct event *event, const struct field *field);

/* Of a field that holds a wide string: at most `limit` bytes of UTF-8, in whole characters. */
void render_wide_string(struct text *out, struct span characters, size_t limit);
