// SPDX-License-Identifier: MIT
/*
 * What is left of an event in a redacted trace. Text and bytes are kept only where a list here
 * names them, so a field that is added later is left out until somebody has thought about it.
 */
#pragma once
#include "tracedat/event.h"
#include "util/map.h"

#define REDACTED "(redacted)"

/* Start it with redactor_init(). */
struct redactor {
    struct formats formats;               /* of the copy */
    struct map requests;                  /* new numbers for those of work requests */
    /* The last event: */
    struct text fixed; /* its payload without the spans' bytes */
    struct span spans[EVENT_MAX_SPANS];
    struct text rewritten;
};

void redactor_init(struct redactor *redactor, const struct formats *original);

/* Sets `fixed` and `spans`, and returns the format that they have. */
const struct format *redactor_take(struct redactor *redactor, const struct event *event);

/* Adds the facts that are safe, and those that the copy needs. */
void redact_metadata(struct metadata *to, const struct metadata *from);

void redactor_free(struct redactor *redactor);
