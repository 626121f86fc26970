// SPDX-License-Identifier: MIT
/* How the clock of each input of a merged trace was aligned, and how precisely. */
#pragma once

#include "tracedat/inputs.h"
#include "tracedat/metadata.h"

/* One line, without the newline. */
void render_merged_input(struct text *out, const struct merged_input *input);

/* Adds the member "inputs" to a JSON object. */
void merged_inputs_add_json(struct text *out, const struct metadata *metadata);
