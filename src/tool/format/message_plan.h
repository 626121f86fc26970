// SPDX-License-Identifier: MIT
/* render_message(), with each format parsed once, and its usual conversions done without printf. */
#pragma once

#include "tracedat/point_format.h"

struct message_plan {
    struct text heading; /* what render_message_heading() writes */
    bool is_plain;       /* whatever the values, the message is printable ASCII */
    bool is_general;     /* it is left to render_message() */
    struct plan_step *steps;
    size_t count;
    struct span end;
};

/* All zero is empty. The formats must outlive it. */
struct message_plans {
    struct message_plan **by_id;
    size_t count;
};

/* "CHANNEL <LEVEL> " */
void render_message_heading(struct text *out, const struct point *point);

/* For a stored format whose role is FORMAT_POINT. NULL if it has no id. */
const struct message_plan *message_plan_for(struct message_plans *plans,
                                            const struct format *format);

/* For an event of a trace point, which has been opened if it was `unlisted`. `plan` may be NULL. */
void render_planned_message(struct text *out, const struct message_plan *plan,
                            const struct event *event);

void message_plans_free(struct message_plans *plans);
