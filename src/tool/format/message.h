// SPDX-License-Identifier: MIT
/* The text of a trace point: its printf format, filled in with the recorded values. */
#pragma once

#include "tracedat/point_format.h"

/*
 * Writes what printf would have written, with marks in brackets for what was truncated or ignored.
 * The text may hold any byte, so escape it before it goes to a terminal.
 */
void render_message(struct text *out, const struct message *message);

/* "CHANNEL <LEVEL> " */
void render_message_heading(struct text *out, const struct point *point);

/* The value of a field that holds a double or a long double. */
long double message_real(const struct event *event, const struct field *field);

/* Converts a wide string to at most `limit` bytes of UTF-8, in whole characters. */
void render_wide_string(struct text *out, struct span characters, size_t limit);

/* A format that has been parsed once, so that its events can be rendered quickly. */
struct message_plan {
    struct text heading; /* what render_message_heading() writes */
    bool is_plain;       /* whatever the values, the message is printable ASCII */
    bool is_general;     /* the steps do not apply, and render_message() is used */
    struct plan_step *steps;
    size_t count;
    struct span end; /* the literal text after the last conversion */
};

/* A cache of plans. A zeroed struct is empty. The formats must outlive it. */
struct message_plans {
    struct message_plan **by_id;
    size_t count;
};

/* `format` is a stored format whose role is FORMAT_POINT. Returns NULL if it has no id. */
const struct message_plan *message_plan_for(struct message_plans *plans,
                                            const struct format *format);

/*
 * Gives the same text as render_message(). `plan` may be NULL. An `unlisted` event must have been
 * through message_open().
 */
void render_planned_message(struct text *out, const struct message_plan *plan,
                            const struct event *event);

void message_plans_free(struct message_plans *plans);
