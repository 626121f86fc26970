// SPDX-License-Identifier: MIT
/* A foreign event's part of a JSON line. */
#pragma once

#include "tracedat/event.h"

/* Its fields, into an object that is open. */
void foreign_add_json_fields(struct text *out, const struct event *event);

/* The further keys that its line had when it was imported. */
void foreign_add_json_keys(struct text *out, const struct event *event);
