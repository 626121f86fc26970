// SPDX-License-Identifier: MIT
/* A call site as text and as JSON. Each function takes NULL for a site that is not known. */
#pragma once

#include "tool/reader/sites.h"

/* Writes `before` and "softmax (train.py:6)"; or nothing. */
void site_add_line(struct text *out, const char *before, const struct site *site);

/* Writes a line for each frame, which begins with `indent`, unless the site is the only one. */
void site_add_frames(struct text *out, const char *indent, const struct site *site);

/* The same under --stacks, and otherwise nothing. */
void site_add_stack(struct text *out, const char *indent, const struct site *site);

/* Writes the array of frames alone. */
void site_add_frames_json(struct text *out, const char *key, const struct site *site);

/* Writes the members `site` and `frames`. */
void site_add_json(struct text *out, const struct site *site);

/* Writes a line as flame graph tools read it: "main (a.c:9);step (a.c:4);leaf 1500". Not for 0. */
void site_add_folded(struct text *out, const struct site *site, const char *leaf, uint64_t weight);
