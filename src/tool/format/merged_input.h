// SPDX-License-Identifier: MIT
/* How the files in a merged one were aligned, and how well. */
#pragma once

#include "tracedat/inputs.h"
#include "tracedat/metadata.h"

/* On one line, without its end. */
void render_merged_input(struct text *out, const struct merged_input *input);

/* The key "inputs", from a trace's facts. */
void merged_inputs_add_json(struct text *out, const struct metadata *metadata);
