// SPDX-License-Identifier: MIT
/* Any event's fields as text, by their styles. */
#pragma once

#include "tracedat/event.h"

/* One number: by name, as flags, as an object and so on. */
void render_number(struct text *out, const struct style *style, uint64_t value, bool is_signed);

void render_field(struct text *out, const struct event *event, const struct field *field);

/*
 * Writes "name=value, name=value", from field `first` on. An exit's empty outputs are left out.
 * `entry` is the exit's entry event or NULL, and tells how to show the answer to a query.
 */
void render_fields(struct text *out, const struct event *event, size_t first,
                   const struct event *entry);

/* The name of a status, or else its number. */
void render_status(struct text *out, const struct api *api, int64_t status);
