// SPDX-License-Identifier: MIT
/* Any event's fields as text, by their styles. */
#pragma once

#include "tracedat/event.h"

/* One number: by name, as flags, as an object and so on. */
void render_number(struct text *out, const struct style *style, uint64_t value, bool is_signed);

void render_field(struct text *out, const struct event *event, const struct field *field);

/*
 * "name=value, name=value". An exit's outputs are left out where they are empty, and its `entry`,
 * if that is not NULL, says what an answer means.
 */
void render_fields(struct text *out, const struct event *event, size_t first,
                   const struct event *entry);

/* The name of a status, or else its number. */
void render_status(struct text *out, const struct api *api, int64_t status);
