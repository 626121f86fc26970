// SPDX-License-Identifier: MIT
/* A trace's launches with their digests, as one side of a comparison. */
#pragma once
#include "tool/analysis/diff/difference.h"
#include "tool/reader/addresses.h"
#include "tool/reader/operation.h"

struct traced_run {
    struct run run; /* its names are the catalog's */
    struct catalog catalog;
    const struct settings *asked;
    struct joiner joiner;
    struct map by_id;
    struct address_book addresses;
};

/* It points into itself, so it must stay where it is. */
void traced_run_start(struct traced_run *traced, const struct settings *asked);
void traced_run_feed(struct traced_run *traced, const struct event *event);
void traced_run_finish(struct traced_run *traced);
void traced_run_free(struct traced_run *traced);

/* A judge's function for two such runs. It needs no context. */
enum likeness compare_digests(void *context, const struct run_argument *a,
                              const struct run_argument *b, enum moment when,
                              struct mismatch *mismatch);
