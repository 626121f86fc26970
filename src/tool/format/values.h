// SPDX-License-Identifier: MIT
/* The contents of buffers and arguments, as text. */
#pragma once

#include "shared/events/parameters.h"
#include "tool/reader/compare.h"
#include "util/text.h"

/* The shortest text that reads back as the same value. */
void render_scalar(struct text *out, enum scalar_type type, const void *bytes);

/*
 * "1, 2, 3, ...": at most `limit` elements of `data`, which is the start of `total` bytes. An
 * unknown type is shown as bytes.
 */
void render_elements(struct text *out, struct element element, struct span data, uint64_t total,
                     uint64_t limit);

/*
 * "{id=1, pos=(2, 3), weights=[4, 5]}, ...": like render_elements(), for structs whose members are
 * known. `limit` applies to each array in them too. If `is_brief`, it stops once a line is full.
 */
void render_structs(struct text *out, const struct struct_layout *layout, struct span data,
                    uint64_t total, uint64_t limit, bool is_brief);

/* "y[17]", or "y[17].s2" in a vector; `index` counts scalars, or bytes of an unknown type. */
void render_element_name(struct text *out, const char *name, struct element element, int64_t index);

/*
 * "y[17]: expected 2, got 3; 5 of 1024 values differ; worst error 1 at y[17]". The caller chooses
 * the words "expected" and "got".
 */
void render_mismatch(struct text *out, const char *name, const struct mismatch *mismatch,
                     const char *expected, const char *actual);
