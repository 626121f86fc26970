// SPDX-License-Identifier: MIT
/* The spans that each thread is inside, NVTX's ranges among them, as labels for its launches. */
#pragma once

#include "tool/reader/operation.h"
#include "tracedat/point_format.h"

#define RANGES_MAX_DEPTH 64     /* of one thread; the oldest makes way */
#define RANGES_MAX_LABELS 65536 /* that differ; any more are "(others)" */

/* All zero is empty. */
struct ranges_of_threads {
    struct map threads, labels;
    struct map launches; /* the label of each that has one, by command */
};

/*
 * NVTX's ranges and marks share a few trace points, and have their names in fields. Adds "name" or
 * "domain:name" for one of those; false for any other message.
 */
bool ranges_add_nvtx_name(struct text *out, const struct message *message);

/* For every event, in order. */
void ranges_feed(struct ranges_of_threads *ranges, const struct event *event);

/*
 * "outer > inner" for an operation's launches, or NULL. Ask once for each operation. It is valid as
 * long as `ranges` is.
 */
const char *ranges_take_label(struct ranges_of_threads *ranges, const struct operation *operation);

void ranges_free(struct ranges_of_threads *ranges);
