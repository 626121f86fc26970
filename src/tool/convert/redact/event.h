// SPDX-License-Identifier: MIT
/*
 * What is left of an event in a redacted trace. A field is kept only if its attribute says so (enum
 * field_attribute), so a field that this flyrec does not know is removed.
 */
#pragma once
#include "tracedat/event.h"
#include "util/map.h"

#define REDACTED "(redacted)"

/* Start it with redactor_init(). */
struct redactor {
    struct formats formats; /* of the copy */
    struct map requests;    /* new numbers for those of work requests */
    /* The last event that redactor_take() was given: */
    struct text fixed; /* its payload without the spans' bytes */
    struct span spans[EVENT_MAX_SPANS];
    struct text rewritten;
};

void redactor_init(struct redactor *redactor, const struct formats *original);

/* Redacts the event into `fixed` and `spans`, and returns the format of the result. */
const struct format *redactor_take(struct redactor *redactor, const struct event *event);

/* Copies the metadata that is public, and adds the metadata that the redacted trace needs. */
void redact_metadata(struct metadata *to, const struct metadata *from);

void redactor_free(struct redactor *redactor);
