// SPDX-License-Identifier: MIT
/* A trace's launches with their digests, as one side of a comparison. */
#pragma once
#include "tool/analysis/diff/difference.h"
#include "tool/reader/addresses.h"
#include "tool/reader/reader.h"

/* The state of traced_run_analysis. */
struct traced_run {
    const struct settings *asked; /* set by whoever adds the analysis */
    const struct catalog *catalog;
    struct run run; /* its names are the catalog's */
    struct map by_id;
    struct address_book addresses;
};

extern const struct analysis traced_run_analysis;

/* A judge's function for two such runs. It needs no context. */
enum likeness compare_digests(void *context, const struct run_argument *a,
                              const struct run_argument *b, enum moment when,
                              struct mismatch *mismatch);
