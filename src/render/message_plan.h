// SPDX-License-Identifier: MIT
/* render_message(), with each format parsed once, and its usual conversions done without printf. */
#pragma once

#include "tracedat/point_format.h"
#include "util/map.h"

/* All zero is empty. The formats must outlive it. */
struct message_plans {
    struct map by_format;
};

void render_planned_message(struct text *out, struct message_plans *plans,
                            const struct message *message);

void message_plans_free(struct message_plans *plans);
