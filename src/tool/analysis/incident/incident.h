// SPDX-License-Identifier: MIT
/* The state of a run when a trigger has fired, for people and as JSON. */
#pragma once

#include "tool/analysis/incident/triggers.h"
#include "util/text.h"

#define INCIDENT_VERSION 1

struct incident {
    struct triggers *triggers;
    const struct trigger_hit *hit;
    struct text kernel_log; /* lines, each with a NUL */
    int kernel_log_problem; /* an errno */
    const char *cases;      /* the folder of a capture, or NULL */
};

/* Adds the cause as one line, without a newline. The text is safe for a terminal. */
void incident_add_cause(struct text *out, const struct triggers *triggers,
                        const struct trigger_hit *hit);

void incident_add_text(struct text *out, const struct incident *incident);
void incident_add_json(struct text *out, const struct incident *incident);
