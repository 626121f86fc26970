// SPDX-License-Identifier: MIT
/* A call site as text and as JSON. Each function takes NULL for a site that is not known. */
#pragma once

#include "tool/reader/sites.h"

/* Writes `before` and "softmax (train.py:6)"; or nothing. */
void site_add_line(struct text *out, const char *before, const struct site *site);

/* Under --stacks, writes a line for each frame, which begins with `indent`. Otherwise nothing. */
void site_add_stack(struct text *out, const char *indent, const struct site *site);

/* Writes the members `site` and `frames`. */
void site_add_json(struct text *out, const struct site *site);
