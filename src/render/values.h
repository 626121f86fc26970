// SPDX-License-Identifier: MIT
/* The contents of buffers and arguments, as text. */
#pragma once

#include "schema/elements.h"
#include "util/text.h"

/* The shortest text that reads back as the same value. */
void render_scalar(struct text *out, enum scalar_type type, const void *bytes);

/*
 * "1, 2, 3, ...": at most `limit` elements of `data`, which is the start of `total` bytes. An
 * unknown type is shown as bytes.
 */
void render_elements(struct text *out, struct element element, struct span data, uint64_t total,
                     uint64_t limit);
